// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The oneDNN wrapper. Looking a primitive up in oneDNN's own cache costs as much as running a
 * slice, so there is a bounded one here, keyed by the problem.
 */
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/hash.h"
#include "kernels/onednn.h"
#include "kernels/onednn_api.h"

#define CACHE_SETS 256
#define CACHE_WAYS 4

enum purpose {
	CHOOSE_FORMAT,
	QUERY,
	CONVOLVE,
	PACK,
};

struct problem {
	int64_t purpose;
	struct convolution conv;
	int64_t weight_stride[2 + WINDOW_MAX_RANK];
};

struct solution {
	struct problem problem;
	atomic_int references;
	dnnl_primitive_desc_t desc;
	dnnl_primitive_t primitive;
};

/* Protects the cache. In each set, the most recently used comes first. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct solution *cache[CACHE_SETS][CACHE_WAYS];

static pthread_once_t engine_once = PTHREAD_ONCE_INIT;
static dnnl_engine_t engine;

static void create_engine(void)
{
	if (dnnl_engine_create(&engine, dnnl_cpu, 0))
		engine = NULL;
}

static void restore_threads(const int *threads)
{
	omp_set_num_threads(*threads);
}

/* Until the end of the scope, oneDNN plans for one thread and starts none. */
#define ON_THIS_THREAD_ALONE()                                                             \
	const int threads_                                                                 \
		__attribute__((cleanup(restore_threads), unused)) = omp_get_max_threads(); \
	omp_set_num_threads(1)

static int check(dnnl_status_t status)
{
	if (status == dnnl_out_of_memory)
		return fail_nomem();
	if (status)
		return sluice_fail(-EINVAL, "oneDNN refuses this problem: %s",
				   dnnl_status2str(status));
	return 0;
}

static void solution_put(struct solution *solution)
{
	if (!solution || --solution->references)
		return;
	dnnl_primitive_destroy(solution->primitive);
	dnnl_primitive_desc_destroy(solution->desc);
	free(solution);
}

static void solution_cleanup(struct solution **solution)
{
	solution_put(*solution);
}

#define autoput __attribute__((cleanup(solution_cleanup)))

static const_md_t solution_md(const struct solution *solution, dnnl_query_t what)
{
	return dnnl_primitive_desc_query_md(solution->desc, what, 0);
}

static const char *implementation(const_dnnl_primitive_desc_t desc)
{
	const char *name = "";

	dnnl_primitive_desc_query(desc, dnnl_query_impl_info_str, 0, &name);
	return name;
}

static int solve(const struct problem *problem, struct solution **solution);

/* The problem that chooses the weights' format: the same filter, on an input of a fixed size. */
static int solve_format(const struct convolution *conv, struct solution **solution)
{
	struct problem problem = { CHOOSE_FORMAT, *conv };

	problem.conv.batch = 1;
	problem.conv.has_bias = false;
	for (int i = !conv->has_depth; i < WINDOW_MAX_RANK; i++) {
		struct window_axis *axis = &problem.conv.axis[i];

		axis->before = axis->after = 0;
		axis->out = 16;
		axis->in = (axis->out - 1) * axis->stride + window_extent(axis);
	}
	return solve(&problem, solution);
}

/* Returns the rank. With groups, they come first and the channels are those of one group. */
static int weight_dims(const struct convolution *conv, dnnl_dims_t dims)
{
	int rank = 0;

	if (conv->groups > 1)
		dims[rank++] = conv->groups;
	dims[rank++] = conv->out_channels / conv->groups;
	dims[rank++] = conv->in_channels / conv->groups;
	for (int i = !conv->has_depth; i < WINDOW_MAX_RANK; i++)
		dims[rank++] = conv->axis[i].kernel;
	return rank;
}

/* The batch-reduce kernels choose their weights' format by the input's size; ours must not. */
static bool has_stable_format(const_dnnl_primitive_desc_t desc)
{
	return !strstr(implementation(desc), "brg") && !strstr(implementation(desc), "brdgmm");
}

/* @format may be NULL, to let oneDNN choose. */
static int describe_convolution(const struct convolution *conv, const_md_t format,
				dnnl_primitive_desc_t *desc)
{
	dnnl_dims_t in = { conv->batch, conv->in_channels },
		    out = { conv->batch, conv->out_channels };
	dnnl_format_tag_t tag = conv->has_depth ? dnnl_ndhwc : dnnl_nhwc;
	SCOPED_MD(in_md);
	SCOPED_MD(out_md);
	SCOPED_MD(any_md);
	SCOPED_MD(bias_md);
	dnnl_primitive_attr_t attr = NULL;
	struct convolution_args args = {};
	dnnl_status_t status;
	dnnl_dims_t weights;
	int rank = weight_dims(conv, weights), n = 0;

	for (int i = !conv->has_depth; i < WINDOW_MAX_RANK; i++, n++) {
		in[2 + n] = conv->axis[i].in;
		out[2 + n] = conv->axis[i].out;
		args.strides[n] = conv->axis[i].stride;
		args.gaps[n] = conv->axis[i].dilation - 1;
		args.before[n] = conv->axis[i].before;
		args.after[n] = conv->axis[i].after;
	}
	status = md_by_tag(&in_md, 2 + n, in, dnnl_f32, tag);
	status = status ?: md_by_tag(&out_md, 2 + n, out, dnnl_f32, tag);
	status = status ?: md_by_tag(&bias_md, 1, (dnnl_dims_t){ out[1] }, dnnl_f32, dnnl_x);
	status = status ?: md_by_tag(&any_md, rank, weights, dnnl_f32, dnnl_format_tag_any);
	status = status ?: dnnl_primitive_attr_create(&attr);
	status = status ?: dnnl_primitive_attr_set_scratchpad_mode(attr, dnnl_scratchpad_mode_user);
	args.in = MD(in_md);
	args.weights = format ?: MD(any_md);
	args.bias = conv->has_bias ? MD(bias_md) : NULL;
	args.out = MD(out_md);
	status = status ?: find_convolution(desc, engine, &args, attr, has_stable_format);
	dnnl_primitive_attr_destroy(attr);
	return check(status);
}

static int describe_packing(const struct problem *problem, const_md_t format,
			    dnnl_primitive_desc_t *desc)
{
	const struct convolution *conv = &problem->conv;
	dnnl_dims_t dims, strides;
	int rank = weight_dims(conv, dims), n = 0;
	dnnl_status_t status;
	SCOPED_MD(source);

	if (conv->groups > 1)
		strides[n++] = problem->weight_stride[0] * dims[1];
	for (int i = 0; i < 2 + WINDOW_MAX_RANK; i++) {
		if (i != 2 || conv->has_depth)
			strides[n++] = problem->weight_stride[i];
	}
	status = md_by_strides(&source, rank, dims, dnnl_f32, strides);
	if (!status)
		status = dnnl_reorder_primitive_desc_create(desc, MD(source), engine, format,
							    engine, NULL);
	return check(status);
}

static int create_solution(struct solution *solution)
{
	const struct problem *problem = &solution->problem;
	autoput struct solution *chooser = NULL;
	const_md_t format = NULL;
	int err;

	ON_THIS_THREAD_ALONE();
	pthread_once(&engine_once, create_engine);
	if (!engine)
		return sluice_fail(-ENODEV, "oneDNN has no CPU engine");
	if (problem->purpose != CHOOSE_FORMAT) {
		err = solve_format(&problem->conv, &chooser);
		if (err)
			return err;
		format = solution_md(chooser, dnnl_query_weights_md);
	}
	err = problem->purpose == PACK ?
		      describe_packing(problem, format, &solution->desc) :
		      describe_convolution(&problem->conv, format, &solution->desc);
	if (err || problem->purpose < CONVOLVE)
		return err;
	return check(dnnl_primitive_create(&solution->primitive, solution->desc));
}

/* Puts @solution first in @set, in place of way @way, and returns what was there. */
static struct solution *promote(struct solution **set, int way, struct solution *solution)
{
	struct solution *displaced = set[way];

	memmove(set + 1, set, way * sizeof(struct solution *));
	set[0] = solution;
	solution->references++;
	return displaced;
}

/* The caller puts the solution, even after a failure. */
static int solve(const struct problem *problem, struct solution **solution)
{
	struct solution **set = cache[XXH3_64bits(problem, sizeof(*problem)) % CACHE_SETS];
	struct solution *evicted;
	int err;

	pthread_mutex_lock(&lock);
	for (int way = 0; way < CACHE_WAYS && set[way] && !*solution; way++) {
		if (!memcmp((const char *)&set[way]->problem, (const char *)problem,
			    sizeof(*problem)))
			*solution = promote(set, way, set[way]);
	}
	pthread_mutex_unlock(&lock);
	if (*solution)
		return 0;

	*solution = calloc(1, sizeof(**solution));
	if (!*solution)
		return fail_nomem();
	(*solution)->problem = *problem;
	(*solution)->references = 1;
	err = create_solution(*solution);
	if (err)
		return err;
	pthread_mutex_lock(&lock);
	evicted = promote(set, CACHE_WAYS - 1, *solution);
	pthread_mutex_unlock(&lock);
	solution_put(evicted);
	return 0;
}

struct argument {
	int id;
	const void *data;
};

static int execute(const struct problem *problem, const struct argument *arguments, int count)
{
	autoput struct solution *solution = NULL;
	dnnl_status_t status;
	dnnl_exec_arg_t args[5] = {};
	dnnl_stream_t stream = NULL;
	int n = 0, err = solve(problem, &solution);

	if (err)
		return err;
	ON_THIS_THREAD_ALONE();
	status = dnnl_stream_create(&stream, engine, dnnl_stream_default_flags);
	for (int i = 0; i < count && !status; i++) {
		const_md_t md = dnnl_primitive_desc_query_md(solution->desc, dnnl_query_exec_arg_md,
							     arguments[i].id);

		if (!dnnl_memory_desc_get_size(md))
			continue;
		args[n].arg = arguments[i].id;
		status = dnnl_memory_create(&args[n++].memory, md, engine,
					    (void *)arguments[i].data);
	}
	status = status ?: dnnl_primitive_execute(solution->primitive, stream, n, args);
	while (n--)
		dnnl_memory_destroy(args[n].memory);
	dnnl_stream_destroy(stream);
	return check(status);
}

int onednn_weight_format(const struct convolution *conv, uint64_t *bytes, uint64_t *format)
{
	autoput struct solution *solution = NULL;
	int err = solve_format(conv, &solution);

	if (err)
		return err;
	*bytes = dnnl_memory_desc_get_size(solution_md(solution, dnnl_query_weights_md));
	*format = XXH3_64bits(&solution->problem, sizeof(solution->problem));
	return 0;
}

int onednn_pack(const struct convolution *conv, const float *weights,
		const int64_t stride[2 + WINDOW_MAX_RANK], void *packed)
{
	struct problem problem = { PACK, *conv };
	const struct argument arguments[] = { { DNNL_ARG_FROM, weights }, { DNNL_ARG_TO, packed } };

	memcpy(problem.weight_stride, stride, sizeof(problem.weight_stride));
	return execute(&problem, arguments, ARRAY_SIZE(arguments));
}

int onednn_query(const struct convolution *conv, uint64_t *scratch_bytes, bool *is_fast)
{
	autoput struct solution *solution = NULL;
	int err = solve(&(struct problem){ QUERY, *conv }, &solution);

	if (err)
		return err;
	*scratch_bytes = dnnl_memory_desc_get_size(solution_md(solution, dnnl_query_scratchpad_md));
	*is_fast = !strstr(implementation(solution->desc), "ref");
	return 0;
}

int onednn_convolve(const struct convolution *conv, const float *in, const void *packed,
		    const float *bias, float *out, void *scratch)
{
	const struct argument arguments[] = {
		{ DNNL_ARG_SRC, in },  { DNNL_ARG_WEIGHTS, packed },	 { DNNL_ARG_BIAS, bias },
		{ DNNL_ARG_DST, out }, { DNNL_ARG_SCRATCHPAD, scratch },
	};

	return execute(&(struct problem){ CONVOLVE, *conv }, arguments, ARRAY_SIZE(arguments));
}

/* BLAS's way to give a matrix: whether it is transposed, and its leading dimension. */
static char blas_layout(struct matrix matrix, int64_t rows, int64_t columns, int64_t *leading)
{
	bool by_rows = columns == 1 || matrix.column_stride == 1;

	if (by_rows)
		*leading = rows == 1 ? columns : matrix.row_stride;
	else
		*leading = matrix.column_stride;
	return by_rows ? 'N' : 'T';
}

int onednn_multiply(struct matrix c, struct matrix a, struct matrix b, int64_t m, int64_t n,
		    int64_t k, bool adds)
{
	int64_t lda, ldb;
	char a_layout = blas_layout(a, m, k, &lda), b_layout = blas_layout(b, k, n, &ldb);

	ON_THIS_THREAD_ALONE();
	return check(dnnl_sgemm(a_layout, b_layout, m, n, k, 1, a.data, lda, b.data, ldb, adds,
				c.data, c.row_stride));
}
