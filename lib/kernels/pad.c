// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Pad. The input is cropped and copied; then the borders grow outward, an axis at a time. */
#include "kernels/convert.h"
#include "kernels/family.h"

enum pad_mode {
	PAD_CONSTANT,
	PAD_REFLECT,
	PAD_EDGE,
	PAD_WRAP,
};

#define MODES WORDS("constant", "reflect", "edge", "wrap")

struct pad {
	struct sluice_attr pads;
	const char *mode;
	float value;
	int kind;
	/* Below 0, they crop. */
	int64_t before[SLUICE_MAX_RANK], after[SLUICE_MAX_RANK];
};

static const struct sluice_param pad_params[] = {
	SLUICE_PARAM_LIST(struct pad, pads, INTS),
	SLUICE_PARAM_STRING(struct pad, mode, "constant"),
	SLUICE_PARAM_FLOAT(struct pad, value, 0),
	{},
};

/* The input's indices on @axis that are not cropped. */
static int64_t kept_size(const struct sluice_node *node, int64_t axis)
{
	const struct pad *pad = node->params;

	return max(node->in->shape.dim[axis] + min(pad->before[axis], 0) + min(pad->after[axis], 0),
		   0);
}

static int pad_axis(struct sluice_node *node, int64_t axis, int64_t before, int64_t after)
{
	struct pad *pad = node->params;

	if (min(before, after) < -SLUICE_MAX_ELEMENTS || max(before, after) > SLUICE_MAX_ELEMENTS)
		return sluice_fail(-EOVERFLOW, "the pads of axis %" PRId64 " are past 2^48", axis);
	pad->before[axis] = before;
	pad->after[axis] = after;
	node->out->shape.dim[axis] += before + after;
	if (pad->kind != PAD_CONSTANT && !kept_size(node, axis) && node->out->shape.dim[axis] > 0)
		return sluice_fail(-EINVAL, "axis %" PRId64 " is empty, so mode %s cannot pad it",
				   axis, pad->mode);
	return 0;
}

static int pad_infer(struct sluice_node *node)
{
	struct pad *pad = node->params;
	int rank = node->in->shape.rank;
	struct int_list pads, axes;
	uint32_t mask;
	int err = int_list_read(node, 1, &pad->pads, "pads", &pads);

	err = err ?: int_list_read(node, 3, NULL, "axes", &axes);
	err = err ?: int_list_axes(&axes, rank, &mask);
	err = err ?: pick_word("mode", pad->mode, MODES, &pad->kind);
	if (err)
		return err;
	if (pad->value != 0 && !(SLUICE_FLOAT_TYPES & BIT(node->in->dtype)))
		return sluice_fail(-EINVAL, "the value for integers must be an input");
	for (; !axes.given && axes.count < rank; axes.count++)
		axes.v[axes.count] = axes.count;
	if (pads.count != 2 * axes.count)
		return sluice_fail(-EINVAL, "pads has %d entries for %d axes", pads.count,
				   axes.count);
	for (int k = 0; k < axes.count && !err; k++)
		err = pad_axis(node, axes.v[k], pads.v[k], pads.v[axes.count + k]);
	return err ?: check_scalar(node, 2, "constant_value");
}

/* Whether a box on this axis needs only the input's indices that lie under it. */
static bool is_local(const struct pad *pad, int axis)
{
	if (pad->kind == PAD_CONSTANT)
		return pad->before[axis] >= 0 && pad->after[axis] >= 0;
	return !pad->before[axis] && !pad->after[axis];
}

static void pad_region(const struct sluice_node *node, struct sluice_cuts *cuts,
		       struct sluice_region *in, struct sluice_region *out)
{
	const struct pad *pad = node->params;

	for (int a = 0; a < node->in->shape.rank; a++) {
		in->reach[a] = (struct sluice_reach){ a, 1, -pad->before[a], is_local(pad, a) };
		if (!is_local(pad, a))
			cuts->whole_axes |= BIT(a);
	}
}

/*
 * Fills the @room indices of @axis past @edge, the last one that is filled, going in @direction.
 * The @size indices up to @edge are the input's.
 */
static void extend(const struct sluice_view *out, enum pad_mode mode, int axis, int64_t edge,
		   int64_t direction, int64_t room, int64_t size)
{
	int64_t period = mode == PAD_WRAP ? size : 2 * (size - 1);
	struct sluice_view to, from;

	for (int64_t done = 0, count; done < room; done += count) {
		int64_t next = edge + direction * (done + 1), first, step = direction;

		if (mode == PAD_EDGE || size == 1) {
			count = room;
			first = edge;
			step = 0;
		} else if (mode == PAD_REFLECT && !done) {
			count = min(room, size - 1);
			first = edge - direction;
			step = -direction;
		} else {
			count = min(room - done, rounddown(size + done, period));
			first = next - direction * rounddown(size + done, period);
		}
		/* Copies are quicker forward. */
		if (direction < 0) {
			next -= count - 1;
			first += step * (count - 1);
			step = -step;
		}
		to = view_narrow(*out, axis, next, count, 1);
		from = view_narrow(*out, axis, first, count, step);
		view_convert(&to, &from);
	}
}

static void fill(const struct sluice_op_task *task, struct sluice_view border)
{
	struct pad *pad = task->node->params;
	struct sluice_view value = { &pad->value, SLUICE_F32 };
	/* Zero bits, for an integer. */
	double wide = pad->value != 0 ? pad->value : 0;

	if (sluice_node_has(task->node, 2))
		value = (struct sluice_view){ task->in[2].data, border.dtype };
	else if (!(SLUICE_NARROW_FLOAT_TYPES & BIT(border.dtype)) || wide == 0)
		value = (struct sluice_view){ &wide, border.dtype };
	if (sluice_shape_count(&border.shape))
		view_convert(&border, &value);
}

static int pad_run(const struct sluice_op_task *task)
{
	const struct pad *pad = task->node->params;
	struct sluice_view in = *task->in, done = *task->out;
	int64_t start[SLUICE_MAX_RANK];
	int rank = done.shape.rank;

	for (int a = 0; a < rank; a++) {
		if (!is_local(pad, a)) {
			int64_t kept = kept_size(task->node, a);

			in = view_narrow(in, a, kept ? max(-pad->before[a], 0) : 0, kept, 1);
		}
		start[a] = clamp(pad->before[a] - task->origin[a], 0, done.shape.dim[a]);
		done = view_narrow(done, a, start[a], in.shape.dim[a], 1);
	}
	view_convert(&done, &in);
	for (int a = rank - 1; a >= 0; a--) {
		int64_t size = in.shape.dim[a], whole = task->out->shape.dim[a];
		int64_t end = start[a] + size;

		if (size == whole)
			continue;
		done = view_narrow(done, a, -start[a], whole, 1);
		if (pad->kind == PAD_CONSTANT) {
			fill(task, view_narrow(done, a, 0, start[a], 1));
			fill(task, view_narrow(done, a, end, whole - end, 1));
		} else {
			extend(&done, pad->kind, a, start[a], -1, start[a], size);
			extend(&done, pad->kind, a, end - 1, 1, whole - end, size);
		}
	}
	return 0;
}

static const struct sluice_op ops[] = { {
	.name = "Pad",
	.since = 2,
	.flags = SLUICE_OP_STRIDED,
	.min_inputs = 1,
	.max_inputs = 4,
	.same_type_inputs = BIT(2),
	.value_inputs = BIT(1) | BIT(3),
	PARAMS(pad_params, struct pad),
	.infer = pad_infer,
	.region = pad_region,
	.run = pad_run,
} };

FAMILY(ops);
