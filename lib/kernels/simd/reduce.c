// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Reductions over any set of axes. The input is read once, in its own order in memory. */
#include "kernels/reduction.h"
#include "kernels/simd/copy.h"
#include "kernels/simd/elementwise.h"
#include "tensor/loop.h"

/* A longer row is folded by halves, so that rounding errors grow only with the logarithm. */
#define LONG_ROW 4096

/*
 * Columns are folded a strip of rows at a time, with the totals in a register. Of long rows, only
 * a few are read side by side: more defeat the prefetcher, and evict each other from the cache.
 */
#define FEW_ROWS 4
#define MANY_ROWS 32

/* On vectors of any type; @mask is the result of a comparison. */
#define SELECT(mask, yes, no) \
	((typeof(yes))(((mask) & (typeof(mask))(yes)) | (~(mask) & (typeof(mask))(no))))

/* Each is written for numbers, and with _V for vectors. */
#define AS_IS(x) (x)
#define AS_IS_V AS_IS
#define SQUARED(x) ((x) * (x))
#define SQUARED_V SQUARED
#define MAGNITUDE(x) ((x) < 0 ? -(x) : (x))
#define MAGNITUDE_V(x) SELECT((x) < 0, -(x), x)
#define SUM(a, b) ((a) + (b))
#define SUM_V SUM
#define PRODUCT(a, b) ((a) * (b))
#define PRODUCT_V PRODUCT
#define LARGER(a, b) ((b) != (b) ? (b) : (b) > (a) ? (b) : (a))
#define LARGER_V(a, b) SELECT(((b) > (a)) | ((b) != (b)), b, a)
#define SMALLER(a, b) ((b) != (b) ? (b) : (b) < (a) ? (b) : (a))
#define SMALLER_V(a, b) SELECT(((b) < (a)) | ((b) != (b)), b, a)

/* The same in fewer instructions: all ones is a NaN too. */
#define LARGER_F32 LARGER
#define LARGER_F32_V(a, b) ((vf)((vi)vf_max(a, b) | ((a) != (a))))
#define SMALLER_F32 SMALLER
#define SMALLER_F32_V(a, b) ((vf)((vi)vf_min(a, b) | ((a) != (a))))

/* Folds a plane of @x into the totals at @y, which stand still along reduced axes. */
struct fold {
	void (*plane)(const struct loop *loop, const void *x, void *y);
	const void *start;
};

#define WIDTH(type) ((int)(sizeof(vf) / sizeof(type)))

/* The steps on vectors. A row's last vector overlaps the one before; @skip lanes count as @start. */
#define FOLD_VECTORS(name, type, start, TERM, JOIN)                                          \
	typedef type name##_v __attribute__((vector_size(sizeof(vf))));                      \
                                                                                             \
	static always_inline name##_v name##_lane(void)                                      \
	{                                                                                    \
		name##_v lane = {};                                                          \
                                                                                             \
		_Pragma("GCC unroll 64") for (int j = 0; j < WIDTH(type); j++) lane[j] = j;  \
		return lane;                                                                 \
	}                                                                                    \
	static always_inline name##_v name##_load(const type *x)                             \
	{                                                                                    \
		name##_v v = (name##_v)vf_load(x);                                           \
                                                                                             \
		return TERM##_V(v);                                                          \
	}                                                                                    \
	static always_inline name##_v name##_join(name##_v a, name##_v b)                    \
	{                                                                                    \
		return JOIN##_V(a, b);                                                       \
	}                                                                                    \
	static always_inline name##_v name##_exchange(name##_v v, int half)                  \
	{                                                                                    \
		name##_v other = v;                                                          \
                                                                                             \
		_Pragma("GCC unroll 64") for (int j = 0; j < WIDTH(type); j++)               \
			other[j] = v[j ^ half];                                              \
		return other;                                                                \
	}                                                                                    \
	static always_inline name##_v name##_skip(name##_v v, int64_t skip)                  \
	{                                                                                    \
		return SELECT(name##_lane() >= (type)skip, v, (name##_v){} + (type)(start)); \
	}

#define FOLD_ROW(name, type, start, TERM, JOIN)                                                   \
	static type name##_long_row(const type *x, int64_t stride, int64_t n);                    \
                                                                                                  \
	static always_inline type name##_row(const type *x, int64_t stride, int64_t n)            \
	{                                                                                         \
		const int64_t w = WIDTH(type), body = rounddown(n - 1, w);                        \
		type total = start;                                                               \
		int64_t i = 0;                                                                    \
		name##_v v;                                                                       \
                                                                                                  \
		if (n > (stride == 1 ? LONG_ROW : LONG_ROW / 16))                                 \
			return name##_long_row(x, stride, n);                                     \
		if (stride != 1 || n < w) {                                                       \
			for (; i < n; i++)                                                        \
				total = JOIN(total, TERM(x[i * stride]));                         \
			return total;                                                             \
		}                                                                                 \
		v = name##_skip(name##_load(x + n - w), body + w - n);                            \
		for (; i + 4 * w <= body; i += 4 * w)                                             \
			v = name##_join(v, name##_join(name##_join(name##_load(x + i),            \
								   name##_load(x + i + w)),       \
						       name##_join(name##_load(x + i + 2 * w),    \
								   name##_load(x + i + 3 * w)))); \
		for (; i < body; i += w)                                                          \
			v = name##_join(v, name##_load(x + i));                                   \
		_Pragma("GCC unroll 6") for (int half = WIDTH(type) / 2; half; half /= 2)         \
			v = name##_join(v, name##_exchange(v, half));                             \
		return v[0];                                                                      \
	}                                                                                         \
                                                                                                  \
	static __attribute__((noinline))                                                          \
	type name##_long_row(const type *x, int64_t stride, int64_t n)                            \
	{                                                                                         \
		int64_t half = roundup(n / 2, 64);                                                \
		type total = start;                                                               \
                                                                                                  \
		_Pragma("GCC unroll 1") for (int64_t i = 0; i < n; i += half)                     \
		{                                                                                 \
			type part = name##_row(x + i * stride, stride, min(half, n - i));         \
                                                                                                  \
			total = JOIN(total, part);                                                \
		}                                                                                 \
		return total;                                                                     \
	}

/* @rows rows of @n elements into one row of totals. */
#define FOLD_STRIP(name, type, start, TERM, JOIN)                                               \
	static always_inline name##_v name##_column(const type *x, int64_t pitch, int64_t rows) \
	{                                                                                       \
		name##_v v = name##_load(x);                                                    \
                                                                                                \
		for (int64_t r = 1; r < rows; r++)                                              \
			v = name##_join(v, name##_load(x + r * pitch));                         \
		return v;                                                                       \
	}                                                                                       \
	static always_inline void name##_add(type *y, name##_v v)                               \
	{                                                                                       \
		vf_store(y, (vf)name##_join((name##_v)vf_load(y), v));                          \
	}                                                                                       \
	static void name##_strip(type *y, int64_t y_stride, const type *x, int64_t stride,      \
				 int64_t n, int64_t pitch, int64_t rows)                        \
	{                                                                                       \
		const int64_t w = WIDTH(type);                                                  \
		int64_t i = 0;                                                                  \
                                                                                                \
		for (; stride == 1 && y_stride == 1 && rows == FEW_ROWS && i + w <= n; i += w)  \
			name##_add(y + i, name##_column(x + i, pitch, FEW_ROWS));               \
		for (; stride == 1 && n >= w && i < n; i += w) {                                \
			int64_t at = min(i, n - w);                                             \
			name##_v v = name##_skip(name##_column(x + at, pitch, rows), i - at);   \
                                                                                                \
			if (y_stride == 1)                                                      \
				name##_add(y + at, v);                                          \
			for (int64_t j = 0; y_stride != 1 && j < min(w, n - at); j++)           \
				y[(at + j) * y_stride] = JOIN(y[(at + j) * y_stride], v[j]);    \
		}                                                                               \
		for (; i < n; i++) {                                                            \
			type part = start;                                                      \
                                                                                                \
			for (int64_t r = 0; r < rows; r++)                                      \
				part = JOIN(part, TERM(x[i * stride + r * pitch]));             \
			y[i * y_stride] = JOIN(y[i * y_stride], part);                          \
		}                                                                               \
	}

/* Rows of @n, a constant, with no gaps: the compiler takes a vector of them at a time. */
#define FOLD_SHORT_ROWS(name, type, start, TERM, JOIN)                                           \
	static always_inline void name##_short_rows(type *y, const type *x, int64_t rows, int n) \
	{                                                                                        \
		_Pragma("omp simd") for (int64_t r = 0; r < rows; r++)                           \
		{                                                                                \
			type part = start;                                                       \
                                                                                                 \
			for (int i = 0; i < n; i++)                                              \
				part = JOIN(part, TERM(x[r * n + i]));                           \
			y[r] = JOIN(y[r], part);                                                 \
		}                                                                                \
	}

/* Each element goes through TERM(), and JOIN() makes one of two; joining @start changes nothing. */
#define FOLD(name, type, start, TERM, JOIN)                                                      \
	FOLD_VECTORS(name, type, start, TERM, JOIN)                                              \
	FOLD_ROW(name, type, start, TERM, JOIN)                                                  \
	FOLD_STRIP(name, type, start, TERM, JOIN)                                                \
	FOLD_SHORT_ROWS(name, type, start, TERM, JOIN)                                           \
                                                                                                 \
	static void name##_plane(const struct loop *loop, const void *data, void *totals)        \
	{                                                                                        \
		const int64_t size = sizeof(type), n = loop->size[0], rows = loop->size[1];      \
		int64_t stride = loop->step[0][0] / size, y_stride = loop->step[0][1] / size;    \
		int64_t pitch = loop->step[1][0] / size, y_pitch = loop->step[1][1] / size;      \
		int64_t most = n * size > 256 && y_stride == 1 ? FEW_ROWS : MANY_ROWS;           \
		int64_t strip = y_pitch ? 1 : most;                                              \
		const type *x = data;                                                            \
		type *y = totals;                                                                \
                                                                                                 \
		if (size == 4 && !y_stride && y_pitch == 1 && stride == 1 && pitch == n &&       \
		    (n == 2 || n == 4)) {                                                        \
			n == 2 ? name##_short_rows(y, x, rows, 2) :                              \
				 name##_short_rows(y, x, rows, 4);                               \
			return;                                                                  \
		}                                                                                \
		for (int64_t r = 0; y_stride && r < rows; r += strip)                            \
			name##_strip(y + r * y_pitch, y_stride, x + r * pitch, stride, n, pitch, \
				     min(strip, rows - r));                                      \
		for (int64_t r = 0; !y_stride && r < rows; r++) {                                \
			type part = name##_row(x + r * pitch, stride, n);                        \
                                                                                                 \
			y[r * y_pitch] = JOIN(y[r * y_pitch], part);                             \
		}                                                                                \
	}                                                                                        \
	static const struct fold name = { name##_plane, &(const type){ start } };

#define ARITHMETIC(dtype, type)                \
	FOLD(sum_##dtype, type, 0, AS_IS, SUM) \
	FOLD(product_##dtype, type, 1, AS_IS, PRODUCT)
#define EXTREMES(dtype, type, lowest, highest)         \
	FOLD(max_##dtype, type, lowest, AS_IS, LARGER) \
	FOLD(min_##dtype, type, highest, AS_IS, SMALLER)
#define REAL_FOLDS(unused, dtype, type, wide)             \
	ARITHMETIC(dtype, type)                           \
	FOLD(magnitudes_##dtype, type, 0, MAGNITUDE, SUM) \
	FOLD(squares_##dtype, type, 0, SQUARED, SUM)

EACH_REAL(REAL_FOLDS, )
ARITHMETIC(U32, uint32_t)
ARITHMETIC(U64, uint64_t)
FOLD(max_F32, float, -INFINITY, AS_IS, LARGER_F32)
FOLD(min_F32, float, INFINITY, AS_IS, SMALLER_F32)
EXTREMES(F64, double, -INFINITY, INFINITY)
EXTREMES(I8, int8_t, INT8_MIN, INT8_MAX)
EXTREMES(U8, uint8_t, 0, UINT8_MAX)
EXTREMES(I32, int32_t, INT32_MIN, INT32_MAX)
EXTREMES(U32, uint32_t, 0, UINT32_MAX)
EXTREMES(I64, int64_t, INT64_MIN, INT64_MAX)
EXTREMES(U64, uint64_t, 0, UINT64_MAX)

static const struct fold min_BOOL = { min_U8_plane, &(const uint8_t){ 1 } };

#define COUNT (((const struct reduction *)p)->count)
REAL(mean, a / (float)COUNT, a / (double)COUNT)
REAL(log, SLEEF(log, u35)(a), log(a))
MAP1(sqrt_F32, float, float, sqrtf(a))
MAP1(sqrt_F64, double, double, sqrt(a))

/* An operator's data. */
struct recipe {
	const struct fold *fold[SLUICE_DTYPE_END];
	/* Applied to the totals at the end, if given. */
	map_kernel *finish[SLUICE_DTYPE_END];
};

static int reduce_infer(struct sluice_node *node)
{
	int err = reduction_read_axes(node);

	if (!err)
		reduction_set_shape(node);
	return err;
}

/* Below a level 0 that stays, the longest reduced level lets the totals rest in registers. */
static void choose_rows(struct loop *loop)
{
	for (int level = 2; loop->step[0][1] && level < loop->levels; level++) {
		if (!loop->step[level][1] &&
		    (loop->step[1][1] || loop->size[level] > loop->size[1]))
			loop_swap_levels(loop, 1, level);
	}
}

static int reduce_run(const struct sluice_op_task *task)
{
	const struct reduction *reduction = task->node->params;
	const struct recipe *recipe = task->node->op->data;
	struct sluice_view totals = reduction_totals(task);
	const struct fold *fold = recipe->fold[totals.dtype];
	char *data[LOOP_MAX_VIEWS] = {};
	struct loop loop;

	view_copy(&totals, &(struct sluice_view){ (void *)fold->start, totals.dtype });
	if (reduction->count) {
		loop_init(&loop, task->in, &totals, 1);
		choose_rows(&loop);
		for (int64_t p = 0, planes = loop_planes(&loop); p < planes; p++) {
			loop_plane(&loop, p, data);
			fold->plane(&loop, data[0], data[1]);
		}
	}
	if (recipe->finish[totals.dtype])
		map_views(recipe->finish[totals.dtype], reduction, &totals, &totals, 1, 0,
			  sluice_shape_count(&totals.shape));
	return 0;
}

#define REDUCTION(name, types_, ...)                                              \
	REDUCTION_SIGNATURE(name), .flags = SLUICE_OP_STRIDED | SLUICE_OP_WIDEN,  \
				   .types = (types_), .infer = reduce_infer,      \
				   .region = reduction_region, .run = reduce_run, \
				   .data = &(const struct recipe)                 \
	{                                                                         \
		__VA_ARGS__                                                       \
	}

#define REALS(name) [SLUICE_F32] = &name##_F32, [SLUICE_F64] = &name##_F64
#define WORDS_OF(name, i32, i64)                                               \
	REALS(name), [SLUICE_I32] = &name##_##i32, [SLUICE_U32] = &name##_U32, \
		     [SLUICE_I64] = &name##_##i64, [SLUICE_U64] = &name##_U64
#define ORDERED(name) WORDS_OF(name, I32, I64), [SLUICE_I8] = &name##_I8, [SLUICE_U8] = &name##_U8

static const struct sluice_op ops[] = {
	{ REDUCTION("ReduceSum", WORD_TYPES, { WORDS_OF(sum, U32, U64) }) },
	{ REDUCTION("ReduceProd", WORD_TYPES, { WORDS_OF(product, U32, U64) }) },
	{ REDUCTION("ReduceMax", ORDERED_TYPES, { ORDERED(max), [SLUICE_BOOL] = &max_U8 }) },
	{ REDUCTION("ReduceMin", ORDERED_TYPES, { ORDERED(min), [SLUICE_BOOL] = &min_BOOL }) },
	{ REDUCTION("ReduceMean", SLUICE_FLOAT_TYPES, { REALS(sum) }, { REALS(mean) }) },
	{ REDUCTION("ReduceLogSum", SLUICE_FLOAT_TYPES, { REALS(sum) }, { REALS(log) }) },
	{ REDUCTION("ReduceL1", SLUICE_FLOAT_TYPES, { REALS(magnitudes) }) },
	{ REDUCTION("ReduceSumSquare", SLUICE_FLOAT_TYPES, { REALS(squares) }) },
	{ REDUCTION("ReduceL2", SLUICE_FLOAT_TYPES, { REALS(squares) }, { REALS(sqrt) }) },
};

FAMILY(ops);
