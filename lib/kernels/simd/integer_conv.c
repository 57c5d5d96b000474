// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* IntegerConv and IntegerDense: their shapes, and the packing of their weights. */
#include "kernels/simd/integer_box.h"

/* Output channels that are packed at a time. */
#define PART 128

static const struct sluice_param conv_params[] = {
	WINDOW_PARAMS,
	SLUICE_PARAM_INT(struct integer_conv, group, 1),
	{},
};

static int check_extras(const struct sluice_node *node, int64_t channels)
{
	const struct {
		const char *name;
		uint32_t types;
		int64_t count;
	} inputs[] = {
		[INTEGER_W] = { "the weights", BYTE_TYPES, sluice_shape_count(&node->in[1].shape) },
		[INTEGER_X_ZERO] = { "the input's zero point", BIT(node->in[0].dtype), 1 },
		[INTEGER_W_ZERO] = { "the weights' zero point", BIT(node->in[1].dtype), channels },
		[INTEGER_BIAS] = { "the bias", SLUICE_TYPE(I32), channels },
		[INTEGER_SCALE] = { "the scales", SLUICE_TYPE(F32), channels },
		[INTEGER_Y_ZERO] = { "the output's zero point", BYTE_TYPES, 1 },
	};

	for (int i = INTEGER_W; i < node->n_inputs; i++) {
		int64_t count = sluice_shape_count(&node->in[i].shape);

		if (sluice_node_has(node, i) && (!(inputs[i].types & BIT(node->in[i].dtype)) ||
						 (count != 1 && count != inputs[i].count)))
			return sluice_fail(-EINVAL, "%s cannot be %s %s", inputs[i].name,
					   sluice_dtype_name(node->in[i].dtype),
					   sluice_shape_text(&node->in[i].shape).s);
	}
	return 0;
}

static int infer_filter(struct sluice_node *node, int64_t in_channels, int64_t out_channels)
{
	struct integer_conv *p = node->params;

	p->in_channels = in_channels;
	p->out_channels = out_channels / p->group;
	p->panels = DIV_ROUND_UP(p->out_channels, PANEL);
	p->taps = shape_span(&node->in[1].shape, 2, node->in[1].shape.rank);
	p->depth = roundup(p->taps * in_channels, 2);
	p->is_depthwise = in_channels == 1 && p->out_channels == 1 && p->group >= LANES;
	node->out->shape.dim[p->channel_axis] = out_channels;
	node->out->dtype = sluice_node_has(node, INTEGER_Y_ZERO) ? node->in[INTEGER_Y_ZERO].dtype :
								   SLUICE_I32;
	return check_extras(node, out_channels);
}

static int conv_infer(struct sluice_node *node)
{
	const struct sluice_shape *w = &node->in[1].shape;
	struct integer_conv *p = node->params;
	int err = window_check_filter(&node->in->shape, w, p->group);

	p->channel_axis = 1;
	err = err ?: window_infer(node, &p->window, &w->dim[2]);
	return err ?: infer_filter(node, w->dim[1], w->dim[0]);
}

static int dense_infer(struct sluice_node *node)
{
	const struct sluice_shape *x = &node->in[0].shape, *w = &node->in[1].shape;
	struct integer_conv *p = node->params;

	if (!x->rank || w->rank != 2 || x->dim[x->rank - 1] != w->dim[0])
		return sluice_fail(-EINVAL, "cannot multiply %s by %s", sluice_shape_text(x).s,
				   sluice_shape_text(w).s);
	p->channel_axis = x->rank - 1;
	p->group = 1;
	return infer_filter(node, w->dim[0], w->dim[1]);
}

static int conv_layout(const struct sluice_node *node, struct sluice_layout *in,
		       struct sluice_layout *out)
{
	const struct integer_conv *p = node->params;

	if (p->window.rank)
		in->kind = out->kind = SLUICE_LAYOUT_CHANNELS_LAST;
	in[1].kind = SLUICE_LAYOUT_PACKED;
	in[1].packed_format = p->group * PANEL;
	in[1].packed_bytes = p->group * (p->is_depthwise ? p->taps : p->panels * PANEL * p->depth);
	return 0;
}

static int64_t tap_offset(const struct sluice_view *w, int64_t tap)
{
	int64_t offset = 0;

	for (int a = w->shape.rank - 1; a >= 2; a--) {
		offset += tap % w->shape.dim[a] * w->stride[a];
		tap /= w->shape.dim[a];
	}
	return offset;
}

/* Where a panel has room to spare, it meets zeros or feeds no output. */
static void pack_channels(const struct integer_conv *p, const struct sluice_view *source,
			  void *packed, int64_t first)
{
	int out_axis = !p->window.rank;
	int64_t count = min(PART, p->group * p->out_channels - first);
	int64_t place[PART], stride = source->stride[out_axis];
	uint8_t sign = source->dtype == SLUICE_U8 ? 0x80 : 0;

	for (int64_t j = 0; j < count; j++) {
		int64_t group = (first + j) / p->out_channels, m = (first + j) % p->out_channels;

		place[j] = p->is_depthwise ? group :
					     (group * p->panels + m / PANEL) * PANEL * p->depth +
						     m % PANEL * 2;
	}
	for (int64_t k = 0; k < p->taps * p->in_channels; k++) {
		const uint8_t *from = (const uint8_t *)source->data + first * stride +
				      tap_offset(source, k / p->in_channels) +
				      k % p->in_channels * source->stride[!out_axis];
		uint8_t *to = (uint8_t *)packed +
			      (p->is_depthwise ? k * p->group : k / 2 * 2 * PANEL + k % 2);

		for (int64_t j = 0; j < count; j++)
			to[place[j]] = from[j * stride] ^ sign;
	}
}

static int conv_pack(const struct sluice_node *node, int i, const struct sluice_view *source,
		     void *packed, uint32_t part)
{
	const struct integer_conv *p = node->params;

	for (int64_t first = 0; first < p->group * p->out_channels; first += PART)
		pack_channels(p, source, packed, first);
	return 0;
}

static void conv_region(const struct sluice_node *node, struct sluice_cuts *cuts,
			struct sluice_region *in, struct sluice_region *out)
{
	const struct integer_conv *p = node->params;

	memset(in + 1, 0, (node->n_inputs - 1) * sizeof(*in));
	in->reach[p->channel_axis].extent = 0;
	window_region(&p->window, in);
	/* Boxes that share pixels each widen them. */
	if (p->group > 1 || sluice_shape_count(&node->out->shape) > TILE_ROWS * p->out_channels)
		cuts->whole_axes = BIT(p->channel_axis);
	cuts->products = p->taps * p->in_channels;
	cuts->work = 1 + p->depth / 8;
	cuts->least = max(16 * TILE_ROWS * p->group * p->out_channels, 4096);
}

#define PRODUCT(name_, infer_)                                                                 \
	.domain = OWN_DOMAIN, .name = name_, .min_inputs = 2, .max_inputs = INTEGER_INPUTS,    \
	.types = BYTE_TYPES, .params_size = sizeof(struct integer_conv), .infer = infer_,      \
	.layout = conv_layout, .region = conv_region, .tile = integer_tile, .pack = conv_pack, \
	.run = integer_run

static const struct sluice_op ops[] = {
	{ PRODUCT("IntegerConv", conv_infer), .params = conv_params },
	{ PRODUCT("IntegerDense", dense_infer) },
};

FAMILY(ops);
