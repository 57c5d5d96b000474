// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Convolutions other than Conv, as a matrix product and a movement of its columns. */
#include "kernels/window.h"
#include "passes/terms.h"

#define AUTO_PADS WORDS("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", "")

struct convolution {
	struct window window;
	struct sluice_attr output_padding, output_shape;
	int64_t group, offset_group;
};

static const struct sluice_param transpose_params[] = {
	WINDOW_PARAMS,
	SLUICE_PARAM_LIST(struct convolution, output_padding, INTS),
	SLUICE_PARAM_LIST(struct convolution, output_shape, INTS),
	SLUICE_PARAM_INT(struct convolution, group, 1),
	{},
};

static const struct sluice_param deform_params[] = {
	WINDOW_PARAMS,
	SLUICE_PARAM_INT(struct convolution, group, 1),
	SLUICE_PARAM_INT(struct convolution, offset_group, 1),
	{},
};

static const struct sluice_param col2im_params[] = { WINDOW_PARAMS, {} };

/* Applies the operator @name with @window's attributes, and up to two @more. */
static struct value *emit_windowed(struct ir *ir, const char *name, const struct window *window,
				   const struct sluice_attr *more, size_t n_more,
				   struct value *const *in, size_t n_inputs)
{
	int64_t kernel[3], strides[3], dilations[3], pads[6], rank = window->rank;
	struct sluice_attr attrs[6] = {
		ints_attr("kernel_shape", rank, kernel),
		ints_attr("strides", rank, strides),
		ints_attr("dilations", rank, dilations),
		ints_attr("pads", 2 * rank, pads),
	};

	for (int i = 0; i < rank; i++) {
		const struct window_axis *axis = window_spatial(window, i);

		kernel[i] = axis->kernel;
		strides[i] = axis->stride;
		dilations[i] = axis->dilation;
		pads[i] = axis->before;
		pads[rank + i] = axis->after;
	}
	memcpy(attrs + 4, more, n_more * sizeof(*more));
	return emit_list(ir, name, attrs, 4 + n_more, in, n_inputs);
}

static struct value *emit_fold(struct ir *ir, const struct window *window, struct value *columns,
			       struct value *bias, const int64_t *image, const int64_t *windows)
{
	return emit_windowed(ir, "sluice.Fold", window,
			     ATTRS(ints_attr("image", window->rank, image),
				   ints_attr("windows", window->rank, windows)),
			     LIST_OF(struct value *, columns, bias));
}

static int add_bias(struct lower *l, struct value *y, struct value *bias,
		    const struct sluice_shape *shape)
{
	y = emit_reshape(l->ir, y, shape);
	if (bias)
		y = emit(l->ir, "Add", y,
			 emit_along(l->ir, emit_widened(l->ir, bias), shape->rank, 1));
	l->out[0] = emit_cast(l->ir, y, l->in[0]->view.dtype);
	return bias ? check_shape(&bias->view, "the bias", SLUICE_SHAPE(shape->dim[1])) : 0;
}

/* Sets the output's size along spatial axis @i, and the padding that is cut from its start. */
static int transposed_size(struct convolution *p, int i, int64_t in, int64_t *out)
{
	const struct sluice_attr *given = &p->output_shape;
	struct window_axis *axis = window_spatial(&p->window, i);
	bool upper = !strcmp(p->window.auto_pad, "SAME_UPPER");
	int err = window_cover(axis, in);
	int64_t full = axis->in + (p->output_padding.count ? p->output_padding.ints[i] : 0), cut;

	if (!strcmp(p->window.auto_pad, "VALID"))
		axis->before = axis->after = 0;
	*out = full - axis->before - axis->after;
	if (given->count)
		*out = max(given->ints[given->count - p->window.rank + i], -1);
	else if (upper || !strcmp(p->window.auto_pad, "SAME_LOWER"))
		*out = in * axis->stride;
	else
		return err;
	cut = max(full - *out, 0);
	axis->before = upper ? cut / 2 : cut - cut / 2;
	return err;
}

static int transposed_shape(struct lower *l, struct sluice_shape *y)
{
	const struct sluice_shape *x = &l->in[0]->view.shape, *w = &l->in[1]->view.shape;
	struct convolution *p = l->node.params;
	int err, mode, rank = x->rank - 2;

	*y = *x;
	if (w->rank != x->rank || rank < 1 || p->group < 1 || x->dim[1] != w->dim[0] ||
	    x->dim[1] % p->group || check_mul_overflow(w->dim[1], p->group, &y->dim[1]))
		return sluice_fail(-EINVAL, "weights %s in %" PRId64 " groups do not suit input %s",
				   sluice_shape_text(w).s, p->group, sluice_shape_text(x).s);
	if (p->output_shape.count && p->output_shape.count != rank &&
	    p->output_shape.count != x->rank)
		return sluice_fail(-EINVAL, "output_shape needs %d sizes", rank);
	err = pick_word("auto_pad", p->window.auto_pad, AUTO_PADS, &mode);
	err = err ?: window_read(&p->window, rank, &w->dim[2]);
	err = err ?: window_check_list(&p->output_padding, rank, 0);
	for (int i = 0; i < rank && !err; i++)
		err = transposed_size(p, i, x->dim[2 + i], &y->dim[2 + i]);
	return err ?: sluice_shape_check(y);
}

/* N x channels x taps x pixels: each input pixel's share of the output, by one packed product. */
static struct value *dense_columns(struct lower *l, int64_t pixels, int64_t taps)
{
	const int64_t *xs = l->in[0]->view.shape.dim, *ws = l->in[1]->view.shape.dim;
	struct ir *ir = l->ir;
	struct value *x = emit_moved(ir, RESHAPE(ir, l->in[0], xs[0], xs[1], pixels), 1, 2);
	struct value *w = emit_moved(ir, RESHAPE(ir, l->in[1], ws[0], ws[1], taps), 1, 2);

	x = emit(ir, "MatMul", emit_widened(ir, x),
		 emit_widened(ir, RESHAPE(ir, w, ws[0], taps * ws[1])));
	return TRANSPOSE(ir, RESHAPE(ir, x, xs[0], pixels, taps, ws[1]), 0, 3, 2, 1);
}

/* The same for several groups, as planes. */
static struct value *grouped_columns(struct lower *l, int64_t pixels, int64_t taps, int64_t groups)
{
	const int64_t *xs = l->in[0]->view.shape.dim, *ws = l->in[1]->view.shape.dim;
	struct ir *ir = l->ir;
	struct value *x = RESHAPE(ir, l->in[0], xs[0], groups, xs[1] / groups, pixels);
	struct value *w = RESHAPE(ir, l->in[1], groups, ws[0] / groups, ws[1] * taps);

	x = emit(ir, xs[1] == groups ? "Mul" : "MatMul", emit_widened(ir, emit_moved(ir, w, 1, 2)),
		 emit_widened(ir, x));
	return RESHAPE(ir, x, xs[0], groups * ws[1], taps, pixels);
}

static int lower_transpose(struct lower *l)
{
	const struct sluice_shape *x = &l->in[0]->view.shape, *w = &l->in[1]->view.shape;
	const struct convolution *p = l->node.params;
	int64_t pixels = shape_span(x, 2, x->rank), taps = shape_span(w, 2, w->rank);
	struct sluice_shape shape;
	struct value *columns;
	int err = transposed_shape(l, &shape);

	if (err)
		return err;
	columns = p->group == 1 ? dense_columns(l, pixels, taps) :
				  grouped_columns(l, pixels, taps, p->group);
	columns = emit_fold(l->ir, &p->window, columns, emit_widened(l->ir, l->in[2]),
			    &shape.dim[2], &x->dim[2]);
	l->out[0] = emit_cast(l->ir, columns, l->in[0]->view.dtype);
	return 0;
}

static int lower_col2im(struct lower *l)
{
	const struct sluice_view *x = &l->in[0]->view;
	struct window *window = l->node.params;
	struct sluice_shape image, block;
	int64_t windows[WINDOW_MAX_RANK], taps;
	struct ir *ir = l->ir;
	struct value *columns = emit_widened(ir, l->in[0]);
	int err = shape_read(&l->node, 1, "image_shape", &image) ?:
			  shape_read(&l->node, 2, "block_shape", &block);

	if (!err && (image.rank != block.rank || x->shape.rank != 3))
		return sluice_fail(-EINVAL,
				   "it needs an input of rank 3, and two shapes of one rank");
	err = err ?: window_read(window, block.rank, block.dim);
	err = err ?: window_slide(window, image.dim, windows);
	if (err)
		return err;
	taps = sluice_shape_count(&block);
	if (sluice_dtype_kind(x->dtype) != 'f')
		columns = emit_cast(ir, columns, SLUICE_I64);
	columns = RESHAPE(ir, columns, x->shape.dim[0], x->shape.dim[1] / taps, taps,
			  x->shape.dim[2]);
	l->out[0] =
		emit_cast(ir, emit_fold(ir, window, columns, NULL, image.dim, windows), x->dtype);
	return 0;
}

/* @x as it is, but with its channels side by side in memory, which a Reshape through them forces. */
static struct value *channels_last(struct ir *ir, struct value *x)
{
	int last = x->view.shape.rank - 1;
	struct value *moved = emit_moved(ir, x, 1, last);

	x = emit_reshape(ir, RESHAPE(ir, moved, count_of(x)), &moved->view.shape);
	return emit_moved(ir, x, last, 1);
}

static int lower_deform(struct lower *l)
{
	const struct sluice_shape *xs = &l->in[0]->view.shape, *ws = &l->in[1]->view.shape;
	struct convolution *p = l->node.params;
	int64_t taps = shape_span(ws, 2, ws->rank), depth = shape_span(ws, 1, ws->rank), pixels;
	struct sluice_shape shape = *xs;
	struct ir *ir = l->ir;
	struct value *x, *w;
	int err = window_check_filter(xs, ws, p->group);

	err = err ?: window_read(&p->window, xs->rank - 2, &ws->dim[2]);
	err = err ?: window_slide(&p->window, &xs->dim[2], &shape.dim[2]);
	if (err)
		return err;
	x = channels_last(ir, emit_widened(ir, l->in[0]));
	x = emit_windowed(ir, "sluice.DeformColumns", &p->window,
			  ATTRS(SLUICE_INTS("offset_group", p->offset_group)),
			  LIST_OF(struct value *, x, emit_widened(ir, l->in[2]),
				  emit_widened(ir, l->in[4])));
	if (ir->err)
		return 0;
	shape.dim[1] = ws->dim[0];
	pixels = shape_span(&shape, 2, shape.rank);
	x = TRANSPOSE(ir, RESHAPE(ir, x, xs->dim[0], pixels, taps, p->group, ws->dim[1]), 0, 3, 1,
		      2, 4);
	w = RESHAPE(ir, l->in[1], p->group, ws->dim[0] / p->group, ws->dim[1], taps);
	w = TRANSPOSE(ir, emit_widened(ir, w), 0, 3, 2, 1);
	/* One group's weights are a matrix, which gets packed. */
	w = p->group == 1 ? RESHAPE(ir, w, depth, ws->dim[0]) :
			    RESHAPE(ir, w, p->group, depth, ws->dim[0] / p->group);
	x = emit(ir, "MatMul", RESHAPE(ir, x, xs->dim[0], p->group, pixels, depth), w);
	return add_bias(l, TRANSPOSE(ir, x, 0, 1, 3, 2), l->in[3], &shape);
}

struct causal {
	const char *activation;
	int64_t dilation;
};

static const struct sluice_param causal_params[] = {
	SLUICE_PARAM_STRING(struct causal, activation, "none"),
	SLUICE_PARAM_INT(struct causal, dilation, 1),
	{},
};

static int lower_causal(struct lower *l)
{
	const struct sluice_view *x = &l->in[0]->view;
	const int64_t *dim = x->shape.dim, taps = l->in[1]->view.shape.dim[2];
	const struct causal *p = l->node.params;
	struct value *past = l->in[3], *all, *y;
	struct ir *ir = l->ir;
	int64_t history;
	int activates, err = pick_word("activation", p->activation, WORDS("none", "silu", "swish"),
				       &activates);

	if (x->shape.rank != 3 || taps < 1 || p->dilation < 1 ||
	    check_mul_overflow(taps - 1, p->dilation, &history))
		return sluice_fail(-EINVAL,
				   "it needs an input of rank 3, weights, and a dilation from 1");
	err = err ?: check_shape(&l->in[1]->view, "weight", SLUICE_SHAPE(dim[1], 1, taps));
	if (!past)
		past = emit_expand(ir, ir_scalar(ir, x->dtype, 0),
				   SLUICE_SHAPE(dim[0], dim[1], history));
	if (err || ir->err)
		return err;
	all = emit_joined(ir, past, l->in[0], 2);
	l->out[1] = emit_part(ir, all, 2, dim[2], INT64_MAX);
	l->out[0] = l->in[0];
	if (count_of(l->in[0])) {
		y = emit_with(ir, "Conv",
			      ATTRS(SLUICE_INTS("group", dim[1]),
				    SLUICE_INTS("dilations", taps > 1 ? p->dilation : 1)),
			      all, l->in[1], l->in[2]);
		l->out[0] = activates ? emit(ir, "Swish", y) : y;
	}
	return check_shape(&past->view, "past_state", SLUICE_SHAPE(dim[0], dim[1], history));
}

static const struct lowering lowerings[] = {
	{ { TAKES("ConvTranspose", 2, 3, SLUICE_FLOAT_TYPES), .same_type_inputs = ALL_INPUTS,
	    PARAMS(transpose_params, struct convolution) },
	  lower_transpose },
	{ { TAKES("Col2Im", 3, 3, SLUICE_NUMBER_TYPES | SLUICE_TYPE(BOOL)),
	    .value_inputs = BIT(1) | BIT(2), PARAMS(col2im_params, struct window) },
	  lower_col2im },
	{ { TAKES("DeformConv", 3, 5, SLUICE_FLOAT_TYPES), .same_type_inputs = ALL_INPUTS,
	    PARAMS(deform_params, struct convolution) },
	  lower_deform },
	{ { TAKES("CausalConvWithState", 2, 4, SLUICE_NARROW_FLOAT_TYPES), .max_outputs = 2,
	    .same_type_inputs = ALL_INPUTS, PARAMS(causal_params, struct causal) },
	  lower_causal },
};

LOWERINGS(lowerings);
