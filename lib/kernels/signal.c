// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The parts of signal processing that need no vectors: STFT's frames, and mel filters. */
#include <math.h>

#include "kernels/family.h"

/* Frames: N x samples x parts, seen as N x frames x length x parts. */
struct frames {
	int64_t length, step;
};

static const struct sluice_param frames_params[] = {
	SLUICE_PARAM_INT(struct frames, length, 0),
	SLUICE_PARAM_INT(struct frames, step, 0),
	{},
};

static int frames_infer(struct sluice_node *node)
{
	const struct sluice_shape *x = &node->in->shape;
	struct frames *p = node->params;

	if (x->rank != 3 || p->length < 1 || p->length > x->dim[1] || p->step < 1)
		return sluice_fail(-EINVAL,
				   "frames of %" PRId64 ", %" PRId64
				   " apart, do not suit signal %s",
				   p->length, p->step, sluice_shape_text(x).s);
	p->step = min(p->step, x->dim[1]);
	node->out->shape = *SLUICE_SHAPE(x->dim[0], (x->dim[1] - p->length) / p->step + 1,
					 p->length, x->dim[2]);
	return 0;
}

static bool frames_view(struct sluice_node *node, int i, int64_t *offset)
{
	const struct frames *p = node->params;
	const int64_t *from = node->in->stride;
	const int64_t stride[] = { from[0], from[1] * p->step, from[1], from[2] };

	memcpy(node->out->stride, stride, sizeof(stride));
	return true;
}

/* MelFilters: MelWeightMatrix, in f64. */
struct mel {
	int64_t bins, length, rate;
	/* In mels, but for a constant factor. */
	double lowest, step;
};

/* The place in the spectrum where filter @i starts. */
static double mel_edge(const struct mel *p, int64_t i)
{
	return floor((double)(p->length + 1) * 700 * expm1(p->lowest + (double)i * p->step) /
		     (double)p->rate);
}

static int mel_infer(struct sluice_node *node)
{
	struct mel *p = node->params;
	int err = scalar_int(node, 0, "num_mel_bins", &p->bins);

	err = err ?: scalar_int(node, 1, "dft_length", &p->length);
	err = err ?: scalar_int(node, 2, "sample_rate", &p->rate);
	err = err ?: check_scalar(node, 3, "lower_edge_hertz");
	err = err ?: check_scalar(node, 4, "upper_edge_hertz");
	if (err)
		return err;
	if (p->bins < 0 || p->length < 0 || max(p->bins, p->length) > INT32_MAX || p->rate < 1)
		return sluice_fail(-EINVAL, "a size or the sample rate is out of range");
	p->lowest = log1p(sluice_view_real(&node->in[3], 0) / 700);
	p->step = (log1p(sluice_view_real(&node->in[4], 0) / 700) - p->lowest) /
		  (double)(p->bins + 2);
	node->out->dtype = SLUICE_F64;
	node->out->shape = *SLUICE_SHAPE(p->length / 2 + 1, p->bins);
	if (!(p->lowest >= 0 && p->step >= 0 &&
	      mel_edge(p, p->bins + 1) < (double)node->out->shape.dim[0]))
		return sluice_fail(-EINVAL, "the edges must rise, from 0 to half the sample rate");
	return 0;
}

static int mel_run(const struct sluice_op_task *task)
{
	const struct mel *p = task->node->params;
	double *y = memset(task->out->data, 0, sluice_view_bytes(task->out));
	int64_t low = (int64_t)mel_edge(p, 0), centre = (int64_t)mel_edge(p, 1), high;

	for (int64_t i = 0; i < p->bins; i++, low = centre, centre = high) {
		high = (int64_t)mel_edge(p, i + 2);
		for (int64_t j = low; j < centre; j++)
			y[j * p->bins + i] = (double)(j - low) / (double)(centre - low);
		y[centre * p->bins + i] = 1;
		for (int64_t j = centre + 1; j < high; j++)
			y[j * p->bins + i] = (double)(high - j) / (double)(high - centre);
	}
	return 0;
}

static const struct sluice_op ops[] = {
	{
		.domain = OWN_DOMAIN,
		.name = "Frames",
		.min_inputs = 1,
		.max_inputs = 1,
		PARAMS(frames_params, struct frames),
		.infer = frames_infer,
		.view = frames_view,
	},
	{
		.domain = OWN_DOMAIN,
		.name = "MelFilters",
		.min_inputs = 5,
		.max_inputs = 5,
		.value_inputs = ALL_INPUTS,
		.params_size = sizeof(struct mel),
		.infer = mel_infer,
		.run = mel_run,
	},
};

FAMILY(ops);
