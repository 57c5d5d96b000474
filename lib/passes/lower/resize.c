// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Resize and Upsample, by tables that are made while planning. */
#include "kernels/cubic.h"
#include "passes/terms.h"

/* Entries in one axis's table. */
#define MAX_TABLE (1 << 24)

enum {
	NEAREST,
	LINEAR,
	CUBIC
};
enum {
	HALF_PIXEL,
	SYMMETRIC,
	PYTORCH,
	ALIGN_CORNERS,
	ASYMMETRIC,
	CROP,
	TF_HALF_PIXEL
};
enum {
	PREFER_FLOOR,
	PREFER_CEIL,
	FLOOR,
	CEIL,
	/* Before opset 11. */
	BY_SCALE
};
enum {
	STRETCH,
	NOT_LARGER,
	NOT_SMALLER
};

#define MODES WORDS("nearest", "linear", "cubic")
#define MAPPINGS                                                                           \
	WORDS("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", \
	      "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn")
#define ROUNDINGS WORDS("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
#define POLICIES WORDS("stretch", "not_larger", "not_smaller")

struct resize_axis {
	int64_t in, out;
	double scale, start, end;
};

struct resize {
	const char *mode, *coordinate_transformation_mode, *nearest_mode, *keep_aspect_ratio_policy;
	struct sluice_attr axes, scales;
	int64_t antialias, exclude_outside;
	float cubic_coeff_a, extrapolation_value;

	int filter, mapping, rounding, policy;
	struct resize_axis axis[SLUICE_MAX_RANK];
};

static const struct sluice_param resize_params[] = {
	SLUICE_PARAM_STRING(struct resize, mode, "nearest"),
	SLUICE_PARAM_STRING(struct resize, coordinate_transformation_mode, "half_pixel"),
	SLUICE_PARAM_STRING(struct resize, nearest_mode, "round_prefer_floor"),
	SLUICE_PARAM_STRING(struct resize, keep_aspect_ratio_policy, "stretch"),
	SLUICE_PARAM_LIST(struct resize, axes, INTS),
	SLUICE_PARAM_INT(struct resize, antialias, 0),
	SLUICE_PARAM_INT(struct resize, exclude_outside, 0),
	SLUICE_PARAM_FLOAT(struct resize, cubic_coeff_a, -0.75f),
	SLUICE_PARAM_FLOAT(struct resize, extrapolation_value, 0),
	{},
};

static const struct sluice_param upsample_params[] = {
	SLUICE_PARAM_STRING(struct resize, mode, "nearest"),
	SLUICE_PARAM_LIST(struct resize, scales, FLOATS),
	{},
};

/* Where output @i lies in the input. */
static double source_of(const struct resize *p, const struct resize_axis *a, int64_t i)
{
	double x = (double)i, in = (double)a->in, out = (double)a->out;

	switch (p->mapping) {
	case SYMMETRIC:
		return (in - out / a->scale) / 2 + (x + 0.5) / a->scale - 0.5;
	case ALIGN_CORNERS:
		return a->out > 1 ? x * (in - 1) / (out - 1) : 0;
	case ASYMMETRIC:
		return x / a->scale;
	case CROP:
		return a->start * (in - 1) +
		       (a->out > 1 ? x * (a->end - a->start) * (in - 1) / (out - 1) :
				     (a->end - a->start) * (in - 1) / 2);
	case TF_HALF_PIXEL:
		return (x + 0.5) / a->scale;
	default:
		return p->mapping == PYTORCH && a->out == 1 ? 0 : (x + 0.5) / a->scale - 0.5;
	}
}

/* A NaN gives the first. */
static int32_t inside(const struct resize_axis *a, double index)
{
	return (int32_t)clamp(index, 0, (double)a->in - 1);
}

/* The position is rounded to f32, as the scales were: else their error would decide ties. */
static int32_t nearest(const struct resize *p, const struct resize_axis *a, int64_t i)
{
	double exact = source_of(p, a, i), x = exact < 0x1p20 ? (float)exact : exact;
	const double rounded[] = {
		[PREFER_FLOOR] = ceil(x - 0.5),
		[PREFER_CEIL] = floor(x + 0.5),
		[FLOOR] = floor(x),
		[CEIL] = ceil(x),
		[BY_SCALE] = a->scale < 1 ? ceil(x) : floor(x),
	};

	return inside(a, rounded[p->rounding]);
}

/* By how much the filter is narrower than the input's spacing. */
static double filter_scale(const struct resize *p, const struct resize_axis *a)
{
	return p->antialias ? min(a->scale, 1) : 1;
}

/* Fills the column of output @i in tables of @taps rows. */
static void fill_column(const struct resize *p, const struct resize_axis *a, int64_t i,
			int64_t taps, int32_t *index, double *weight)
{
	double x = source_of(p, a, i), first = floor(x) + 1 - (double)taps / 2, sum = 0;

	for (int64_t k = 0; k < taps; k++) {
		double at = first + (double)k, distance = (at - x) * filter_scale(p, a);
		double w = p->filter == CUBIC ? cubic_weight(distance, p->cubic_coeff_a) :
						fdim(1, fabs(distance));

		index[k * a->out] = inside(a, at);
		sum += weight[k * a->out] = p->exclude_outside && inside(a, at) != at ? 0 : w;
	}
	for (int64_t k = 0; k < taps && sum != 0; k++)
		weight[k * a->out] /= sum;
}

static int check_table(const struct resize *p, int axis, double taps)
{
	if (taps * (double)p->axis[axis].out > MAX_TABLE || p->axis[axis].in > INT32_MAX)
		return sluice_fail(-EOPNOTSUPP, "axis %d needs a table of over %d entries", axis,
				   MAX_TABLE);
	return 0;
}

static struct value *nearest_table(struct ir *ir, const struct resize *p, int axis)
{
	const struct resize_axis *a = &p->axis[axis];
	int err = ir->err ?: check_table(p, axis, 1);
	autofree int32_t *index = err ? NULL : malloc(a->out * sizeof(*index));

	if (!index)
		return ir_fail(ir, err ?: fail_nomem());
	for (int64_t i = 0; i < a->out; i++)
		index[i] = nearest(p, a, i);
	return ir_literal(ir, SLUICE_I32, SLUICE_SHAPE(a->out), index);
}

/* @x is f32 or f64. */
static struct value *interpolated(struct ir *ir, const struct resize *p, struct value *x, int axis)
{
	const struct resize_axis *a = &p->axis[axis];
	/* A filter's number is its radius. */
	double taps = 2 * ceil(p->filter / filter_scale(p, a));
	struct sluice_shape table = { 2, { (int64_t)min(taps, MAX_TABLE), a->out } };
	autofree int32_t *index = NULL;
	autofree double *weight = NULL;
	int err = check_table(p, axis, taps);

	if (err)
		return ir_fail(ir, err);
	index = malloc(sluice_shape_count(&table) * sizeof(*index));
	weight = malloc(sluice_shape_count(&table) * sizeof(*weight));
	if (!index || !weight)
		return ir_fail(ir, fail_nomem());
	for (int64_t i = 0; i < a->out; i++)
		fill_column(p, a, i, table.dim[0], index + i, weight + i);
	for (int64_t i = 0; x->view.dtype == SLUICE_F32 && i < sluice_shape_count(&table); i++)
		memcpy((float *)weight + i, &(float){ (float)weight[i] }, sizeof(float));
	return emit_with(ir, "sluice.Interpolate", ATTRS(SLUICE_INTS("axis", axis)), x,
			 ir_literal(ir, SLUICE_I32, &table, index),
			 ir_literal(ir, x->view.dtype, &table, weight));
}

static struct value *extrapolated(struct ir *ir, const struct resize *p, struct value *y, int axis)
{
	const struct resize_axis *a = &p->axis[axis];
	bool *outside = ir_alloc(ir, a->out, sizeof(*outside)), any = false;

	for (int64_t i = 0; outside && i < a->out; i++) {
		double x = (float)source_of(p, a, i);

		any |= outside[i] = x < 0 || x > (float)(a->in - 1);
	}
	if (!any)
		return y;
	return emit(ir, "Where",
		    emit_along(ir, ir_literal(ir, SLUICE_BOOL, SLUICE_SHAPE(a->out), outside),
			       y->view.shape.rank, axis),
		    ir_scalar(ir, y->view.dtype, p->extrapolation_value), y);
}

static bool changes(const struct resize_axis *a)
{
	return a->scale != 1 || a->in != a->out || a->start != 0 || a->end != 1;
}

static struct value *copied(struct ir *ir, const struct resize *p, struct value *x)
{
	struct value *in[1 + SLUICE_MAX_RANK] = { x };

	for (int a = 0; a < x->view.shape.rank; a++)
		in[1 + a] = changes(&p->axis[a]) ? nearest_table(ir, p, a) : NULL;
	return emit_list(ir, "sluice.Nearest", NULL, 0, in, ARRAY_SIZE(in));
}

/* The last axis costs the most for each element, so it goes when the tensor is smallest. */
static struct value *blended(struct ir *ir, const struct resize *p, struct value *x)
{
	int rank = x->view.shape.rank;

	x = emit_real(ir, x);
	for (int i = 0; i < 2 * rank && !ir->err; i++) {
		bool shrinking = i < rank;
		int a = shrinking ? i : 2 * rank - 1 - i;

		if (changes(&p->axis[a]) && shrinking == (p->axis[a].scale < 1))
			x = interpolated(ir, p, x, a);
	}
	return x;
}

/* The nearest value of @dtype. */
static struct value *saturated(struct ir *ir, struct value *y, enum sluice_dtype dtype)
{
	bool is_signed = sluice_dtype_kind(dtype) == 'i';
	double limit = ldexp(1, 8 * sluice_dtype_size(dtype) - is_signed);

	if (sluice_dtype_kind(dtype) == 'f' || y->view.dtype == dtype)
		return emit_cast(ir, y, dtype);
	y = emit(ir, "Clip", emit(ir, "Round", y),
		 ir_scalar(ir, y->view.dtype, is_signed ? -limit : 0),
		 ir_scalar(ir, y->view.dtype, floor(nextafter(limit, 0))));
	return emit_cast(ir, y, dtype);
}

static int resize_axes(struct lower *l)
{
	const struct resize *p = l->node.params;
	const struct sluice_view *x = &l->in[0]->view;
	struct sluice_shape shape = x->shape;
	struct ir *ir = l->ir;
	struct value *y;
	int err;

	for (int a = 0; a < shape.rank; a++)
		shape.dim[a] = p->axis[a].out;
	err = sluice_shape_check(&shape);
	if (err || !sluice_shape_count(&shape)) {
		l->out[0] = err ? NULL : emit_expand(ir, ir_scalar(ir, x->dtype, 0), &shape);
		return err;
	}
	if (!count_of(l->in[0]))
		return sluice_fail(-EINVAL, "an empty input cannot become %s",
				   sluice_shape_text(&shape).s);
	y = (p->filter == NEAREST ? copied : blended)(ir, p, l->in[0]);
	for (int a = 0; a < shape.rank && p->mapping == CROP; a++)
		y = changes(&p->axis[a]) ? extrapolated(ir, p, y, a) : y;
	l->out[0] = saturated(ir, y, x->dtype);
	return 0;
}

static int start_axes(struct resize *p, const struct sluice_shape *x, struct int_list *axes)
{
	uint32_t mask;
	int err = int_list_read(&(struct sluice_node){}, 0, &p->axes, "axes", axes) ?:
			  int_list_axes(axes, x->rank, &mask);

	for (int a = 0; a < x->rank; a++) {
		p->axis[a] = (struct resize_axis){ x->dim[a], x->dim[a], 1, 0, 1 };
		if (!p->axes.count)
			axes->v[axes->count++] = a;
	}
	return err ?: pick_word("mode", p->mode, MODES, &p->filter);
}

static int read_scales(struct resize *p, const struct int_list *axes,
		       const struct sluice_view *scales)
{
	int err = check_shape(scales, "scales", SLUICE_SHAPE(axes->count));

	for (int i = 0; i < axes->count && !err; i++) {
		struct resize_axis *a = &p->axis[axes->v[i]];

		a->scale = sluice_view_real(scales, i);
		if (!(a->scale > 0 && a->scale <= INT32_MAX &&
		      a->scale * (double)a->in <= SLUICE_MAX_ELEMENTS))
			return sluice_fail(-EINVAL, "the scale %g is out of range", a->scale);
		/* In f32, where 0.7 times 10 is 7. */
		if (a->scale != 1)
			a->out = (int64_t)((float)a->scale * (float)a->in);
	}
	return err;
}

static int read_sizes(struct lower *l, const struct int_list *axes)
{
	struct resize *p = l->node.params;
	double common = p->policy == NOT_LARGER ? INFINITY : 0;
	struct sluice_shape sizes;
	int err = check_shape(&l->node.in[3], "sizes", SLUICE_SHAPE(axes->count)) ?:
			  shape_read(&l->node, 3, "sizes", &sizes);

	for (int i = 0; i < axes->count && !err; i++) {
		struct resize_axis *a = &p->axis[axes->v[i]];

		a->out = sizes.dim[i];
		a->scale = a->in ? (double)a->out / (double)a->in : 1;
		common = p->policy == NOT_LARGER ? min(common, a->scale) : max(common, a->scale);
	}
	for (int i = 0; i < axes->count && !err && p->policy != STRETCH; i++) {
		struct resize_axis *a = &p->axis[axes->v[i]];

		a->scale = common;
		a->out = (int64_t)min(common * (double)a->in + 0.5, 0x1p62);
	}
	return err;
}

static bool is_given(const struct value *x)
{
	return x && count_of(x);
}

static int read_roi(struct lower *l, const struct int_list *axes)
{
	struct resize *p = l->node.params;
	const struct sluice_view *roi = &l->in[1]->view;
	int err = check_shape(roi, "roi", SLUICE_SHAPE(2 * axes->count));

	if (err || !ir_need(l->ir, l->in[1]))
		return err ?: l->ir->err;
	for (int i = 0; i < axes->count; i++) {
		p->axis[axes->v[i]].start = sluice_view_real(roi, i);
		p->axis[axes->v[i]].end = sluice_view_real(roi, axes->count + i);
	}
	return 0;
}

static int lower_resize(struct lower *l)
{
	struct resize *p = l->node.params;
	struct int_list axes = {};
	int err = pick_word("coordinate_transformation_mode", p->coordinate_transformation_mode,
			    MAPPINGS, &p->mapping);

	err = err ?: pick_word("nearest_mode", p->nearest_mode, ROUNDINGS, &p->rounding);
	err = err   ?:
		      pick_word("keep_aspect_ratio_policy", p->keep_aspect_ratio_policy, POLICIES,
				&p->policy);
	err = err ?: start_axes(p, &l->in[0]->view.shape, &axes);
	if (err)
		return err;
	if (is_given(l->in[2]) == is_given(l->in[3]))
		return sluice_fail(-EINVAL, "it needs either scales or sizes");
	err = is_given(l->in[2]) ? read_scales(p, &axes, &l->node.in[2]) : read_sizes(l, &axes);
	if (!err && p->mapping == CROP && is_given(l->in[1]))
		err = read_roi(l, &axes);
	return err ?: resize_axes(l);
}

/* And Resize at opset 10. */
static int lower_upsample(struct lower *l)
{
	struct resize *p = l->node.params;
	struct sluice_view attribute =
		sluice_view_of((void *)p->scales.floats, SLUICE_F32, SLUICE_SHAPE(p->scales.count));
	struct int_list axes = {};
	int err = start_axes(p, &l->in[0]->view.shape, &axes);

	p->mapping = ASYMMETRIC;
	p->rounding = BY_SCALE;
	err = err ?: read_scales(p, &axes, l->in[1] ? &l->node.in[1] : &attribute);
	return err ?: resize_axes(l);
}

#define UPSAMPLE(name, least) \
	TAKES(name, least, 2, 0), .value_inputs = BIT(1), PARAMS(upsample_params, struct resize)

static const struct lowering lowerings[] = {
	{ { UPSAMPLE("Upsample", 1), .since = 7 }, lower_upsample },
	{ { UPSAMPLE("Resize", 2), .since = 10 }, lower_upsample },
	{ { TAKES("Resize", 1, 4, 0), .since = 11, .value_inputs = BIT(2) | BIT(3),
	    PARAMS(resize_params, struct resize) },
	  lower_resize },
};

LOWERINGS(lowerings);
