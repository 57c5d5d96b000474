// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Operators on heads: Attention, RotaryEmbedding and LinearAttention.
 *
 * Attention is two products and a softmax, which the planner runs by blocks of rows. The heads that
 * share keys get an axis of their own, so keys and values are never repeated.
 */
#include <math.h>

#include "passes/terms.h"

enum {
	Q,
	K,
	V,
	MASK,
	PAST_K,
	PAST_V,
	LENGTHS
};

struct attention {
	int64_t q_num_heads, kv_num_heads, is_causal, left_window_size, right_window_size;
	int64_t qk_matmul_output_mode, softmax_precision;
	float scale, softcap;

	/* Batch x key heads x query heads for each x queries x keys. */
	struct sluice_shape scores;
	/* The same, with the heads as one axis. */
	struct sluice_shape flat;
	enum sluice_dtype real;
};

static const struct sluice_param attention_params[] = {
	SLUICE_PARAM_INT(struct attention, q_num_heads, 0),
	SLUICE_PARAM_INT(struct attention, kv_num_heads, 0),
	SLUICE_PARAM_INT(struct attention, is_causal, 0),
	SLUICE_PARAM_INT(struct attention, left_window_size, -1),
	SLUICE_PARAM_INT(struct attention, right_window_size, -1),
	SLUICE_PARAM_INT(struct attention, qk_matmul_output_mode, 0),
	SLUICE_PARAM_INT(struct attention, softmax_precision, 0),
	SLUICE_PARAM_FLOAT(struct attention, scale, NAN),
	SLUICE_PARAM_FLOAT(struct attention, softcap, 0),
	{},
};

/* Batch x time x (heads size) as batch x time x heads x size. */
static struct value *split_heads(struct ir *ir, struct value *x, int64_t heads)
{
	const struct sluice_shape *shape = &x->view.shape;

	if (ir->err)
		return &ir->failed;
	if (shape->rank != 3 || heads < 1 || shape->dim[2] % heads)
		return ir_fail(ir, sluice_fail(-EINVAL, "%s cannot be split into %" PRId64 " heads",
					       sluice_shape_text(shape).s, heads));
	return RESHAPE(ir, x, shape->dim[0], shape->dim[1], heads, shape->dim[2] / heads);
}

/* As batch x heads x time x size, which it may be already. */
static struct value *by_heads(struct ir *ir, struct value *x, int64_t heads)
{
	return x->view.shape.rank == 4 ? x : emit_moved(ir, split_heads(ir, x, heads), 2, 1);
}

/* 0 where @allowed, else minus infinity. */
static struct value *bias_where(struct ir *ir, const struct attention *p, struct value *allowed)
{
	return emit(ir, "Where", allowed, ir_scalar(ir, p->real, 0),
		    ir_scalar(ir, p->real, -INFINITY));
}

static struct value *mask_bias(struct ir *ir, const struct attention *p, struct value *mask)
{
	struct sluice_shape shape = { 4, { 1, 1, 1, 1 } }, missing;
	const struct sluice_shape *given = &mask->view.shape;
	int64_t keys = p->flat.dim[3];

	for (int a = 1; a <= min(given->rank, 4); a++)
		shape.dim[4 - a] = given->dim[given->rank - a];
	mask = emit_reshape(ir, mask, &shape);
	mask = mask->view.dtype == SLUICE_BOOL ? bias_where(ir, p, mask) :
						 emit_cast(ir, mask, p->real);
	missing = shape;
	missing.dim[3] = keys - shape.dim[3];
	if (missing.dim[3] > 0)
		mask = emit_joined(ir, mask,
				   emit_expand(ir, ir_scalar(ir, p->real, -INFINITY), &missing), 3);
	if (!ir->err)
		ir_fail(ir, check_broadcasts(mask, "attn_mask", &p->flat));
	return RESHAPE(ir, mask, shape.dim[0], shape.dim[1] == 1 ? 1 : p->scores.dim[1],
		       shape.dim[1] == 1 ? 1 : p->scores.dim[2], shape.dim[2], keys);
}

static struct value *both(struct ir *ir, const char *name, struct value *a, struct value *b)
{
	return a && b ? emit(ir, name, a, b) : a ?: b;
}

/* What causality, the window and padding add to the scores; or NULL. */
static struct value *position_bias(struct lower *l)
{
	const struct attention *p = l->node.params;
	int64_t queries = p->flat.dim[2], keys = p->flat.dim[3], far = 2 * SLUICE_MAX_ELEMENTS;
	int64_t left = p->left_window_size, right = p->is_causal ? 0 : p->right_window_size;
	struct ir *ir = l->ir;
	struct value *key = emit_iota(ir, SLUICE_I64, keys), *allowed = NULL;
	struct value *query = emit_along(ir, emit_iota(ir, SLUICE_I64, queries), 5, 3);

	if (l->in[LENGTHS]) {
		struct value *lengths = RESHAPE(ir, l->in[LENGTHS], p->flat.dim[0], 1, 1, 1, 1);

		allowed = emit(ir, "Less", key, lengths);
		query = emit(ir, "Add", query, emit_by(ir, "Sub", lengths, (double)queries));
	} else if (l->in[PAST_K]) {
		query = emit_by(ir, "Add", query, (double)l->in[PAST_K]->view.shape.dim[2]);
	}
	if (right >= 0) {
		struct value *last = emit_by(ir, "Add", query, (double)min(right, far));

		allowed = both(ir, "And", allowed, emit(ir, "LessOrEqual", key, last));
	}
	if (left >= 0) {
		struct value *first = emit_by(ir, "Sub", query, (double)min(left, far));

		allowed = both(ir, "And", allowed, emit(ir, "GreaterOrEqual", key, first));
	}
	return allowed ? bias_where(ir, p, allowed) : NULL;
}

static int read_shapes(struct lower *l, const struct value *q, const struct value *k,
		       const struct value *v)
{
	const int64_t *qs = q->view.shape.dim, *ks = k->view.shape.dim;
	struct attention *p = l->node.params;

	if (!l->in[PAST_K] != !l->in[PAST_V] || (l->in[PAST_K] && l->in[LENGTHS]))
		return sluice_fail(-EINVAL,
				   "past_key goes with past_value, and not with nonpad_kv_seqlen");
	if (!ks[1] || qs[1] % ks[1])
		return sluice_fail(-EINVAL,
				   "%" PRId64 " query heads cannot share %" PRId64 " key heads",
				   qs[1], ks[1]);
	if (min(p->left_window_size, p->right_window_size) < -1 ||
	    (uint64_t)p->qk_matmul_output_mode > 3)
		return sluice_fail(-EINVAL,
				   "a window size or qk_matmul_output_mode is out of range");
	p->scores = *SLUICE_SHAPE(qs[0], ks[1], qs[1] / ks[1], qs[2], ks[2]);
	p->flat = *SLUICE_SHAPE(qs[0], qs[1], qs[2], ks[2]);
	p->real = p->softmax_precision == SLUICE_F64 ? SLUICE_F64 : working_type(q->view.dtype);
	return check_shape(&k->view, "K", SLUICE_SHAPE(qs[0], ks[1], ks[2], qs[3])) ?:
		       check_shape(&v->view, "V",
				   SLUICE_SHAPE(qs[0], ks[1], ks[2], v->view.shape.dim[3]));
}

static struct value *grouped(struct ir *ir, const struct attention *p, struct value *x,
			     int64_t group)
{
	const int64_t *dim = x->view.shape.dim;

	return RESHAPE(ir, emit_cast(ir, x, p->real), dim[0], p->scores.dim[1], group, dim[2],
		       dim[3]);
}

/* A query that may see no key gets zeros, not the NaNs of its softmax. */
static struct value *guarded(struct lower *l, struct value *x, struct value *bias)
{
	const struct attention *p = l->node.params;
	struct ir *ir = l->ir;

	if (!l->in[MASK] && !l->in[LENGTHS] && p->left_window_size < 0)
		return x;
	return emit(ir, "Where",
		    emit_by(ir, "Equal", emit_reduced(ir, "ReduceMax", bias, BIT(4)), -INFINITY),
		    ir_scalar(ir, p->real, 0), x);
}

static int lower_attention(struct lower *l)
{
	struct attention *p = l->node.params;
	enum sluice_dtype dtype = l->in[Q]->view.dtype;
	struct ir *ir = l->ir;
	struct value *q = by_heads(ir, l->in[Q], p->q_num_heads);
	struct value *k = by_heads(ir, l->in[K], p->kv_num_heads);
	struct value *v = by_heads(ir, l->in[V], p->kv_num_heads), *stage[4], *bias, *y;
	const int64_t *flat = p->flat.dim, size = v->view.shape.dim[3];
	int err;

	l->out[1] = k = l->in[PAST_K] ? emit_joined(ir, l->in[PAST_K], k, 2) : k;
	l->out[2] = v = l->in[PAST_V] ? emit_joined(ir, l->in[PAST_V], v, 2) : v;
	err = ir->err ?: read_shapes(l, q, k, v);
	if (err)
		return err;
	q = emit_by(ir, "Mul", grouped(ir, p, q, p->scores.dim[2]),
		    isnan(p->scale) ? 1 / sqrt((double)q->view.shape.dim[3]) : p->scale);
	stage[0] = stage[1] = emit(ir, "MatMul", q, emit_moved(ir, grouped(ir, p, k, 1), 4, 3));
	if (p->softcap > 0)
		stage[1] = emit_by(ir, "Mul",
				   emit(ir, "Tanh", emit_by(ir, "Div", stage[0], p->softcap)),
				   p->softcap);
	bias = both(ir, "Add", l->in[MASK] ? mask_bias(ir, p, l->in[MASK]) : NULL,
		    position_bias(l));
	stage[2] = both(ir, "Add", stage[1], bias);
	stage[3] = emit(ir, "Softmax", stage[2]);
	y = guarded(l, emit(ir, "MatMul", stage[3], grouped(ir, p, v, 1)), bias);
	y = RESHAPE(ir, emit_cast(ir, y, dtype), flat[0], flat[1], flat[2], size);
	if (l->in[Q]->view.shape.rank == 3 && !ir->err)
		y = RESHAPE(ir, emit_moved(ir, y, 1, 2), flat[0], flat[2], flat[1] * size);
	l->out[0] = y;
	if (l->node.n_outputs < 4)
		return 0;
	stage[3] = guarded(l, stage[3], bias);
	l->out[3] =
		emit_reshape(ir, emit_cast(ir, stage[p->qk_matmul_output_mode], dtype), &p->flat);
	return 0;
}

struct rotary {
	int64_t interleaved, num_heads, rotary_embedding_dim;
};

static const struct sluice_param rotary_params[] = {
	SLUICE_PARAM_INT(struct rotary, interleaved, 0),
	SLUICE_PARAM_INT(struct rotary, num_heads, 0),
	SLUICE_PARAM_INT(struct rotary, rotary_embedding_dim, 0),
	{},
};

static int lower_rotary(struct lower *l)
{
	const struct rotary *p = l->node.params;
	const struct sluice_shape *shape = &l->in[0]->view.shape;
	struct ir *ir = l->ir;
	struct value *x = shape->rank == 4 ? l->in[0] : split_heads(ir, l->in[0], p->num_heads),
		     *angles[2];
	int64_t pairs = (p->rotary_embedding_dim ?: x->view.shape.dim[3]) / 2;

	for (int i = 0; i < 2; i++) {
		struct value *cache = l->in[3] ? emit(ir, "Gather", l->in[1 + i], l->in[3]) :
						 l->in[1 + i];

		if (!ir->err && (cache->view.shape.rank != 3 || cache->view.shape.dim[2] != pairs))
			return sluice_fail(-EINVAL,
					   "a cache needs %" PRId64 " angles for each position",
					   pairs);
		angles[i] = emit(ir, "Unsqueeze", cache, IR_INTS(ir, shape->rank == 4 ? 1 : 2));
	}
	x = emit_with(ir, "sluice.Rotate", ATTRS(SLUICE_INTS("interleaved", p->interleaved)), x,
		      angles[0], angles[1]);
	l->out[0] = emit_reshape(ir, x, shape);
	return 0;
}

struct linear {
	const char *update_rule;
	int64_t q_num_heads, kv_num_heads, v_num_heads, chunk_size;
	float scale;
};

static const struct sluice_param linear_params[] = {
	SLUICE_PARAM_STRING(struct linear, update_rule, "gated_delta"),
	SLUICE_PARAM_INT(struct linear, q_num_heads, 0),
	SLUICE_PARAM_INT(struct linear, kv_num_heads, 0),
	SLUICE_PARAM_INT(struct linear, v_num_heads, 0),
	SLUICE_PARAM_INT(struct linear, chunk_size, 0),
	SLUICE_PARAM_FLOAT(struct linear, scale, 0),
	{},
};

/* In f32 as batch x @wanted x time x size, each of its @heads repeated as often as that takes. */
static struct value *state_heads(struct ir *ir, struct value *x, int64_t heads, int64_t wanted)
{
	const int64_t *dim;

	x = emit_moved(ir, split_heads(ir, emit_widened(ir, x), heads), 2, 1);
	dim = x->view.shape.dim;
	if (heads == wanted || ir->err)
		return x;
	x = emit_expand(ir, emit(ir, "Unsqueeze", x, IR_INTS(ir, 2)),
			SLUICE_SHAPE(dim[0], heads, wanted / heads, dim[2], dim[3]));
	return RESHAPE(ir, x, dim[0], wanted, dim[2], dim[3]);
}

static int check_linear(const struct lower *l)
{
	const struct linear *p = l->node.params;
	int rule, err = pick_word("update_rule", p->update_rule,
				  WORDS("linear", "gated", "delta", "gated_delta"), &rule);

	if (!err && rule != !!l->in[4] + 2 * !!l->in[5])
		return sluice_fail(-EINVAL,
				   "a gated rule, and no other, takes decay; a delta rule, beta");
	if (p->kv_num_heads < 1 || p->q_num_heads < 1 || p->q_num_heads % p->kv_num_heads ||
	    p->v_num_heads % p->kv_num_heads ||
	    (p->v_num_heads && p->q_num_heads != p->kv_num_heads))
		return sluice_fail(-EINVAL, "the numbers of heads do not suit each other");
	return err;
}

static int lower_linear(struct lower *l)
{
	const struct linear *p = l->node.params;
	enum sluice_dtype dtype = l->in[0]->view.dtype;
	int64_t heads = p->v_num_heads ?: p->kv_num_heads,
		q_heads = p->v_num_heads ?: p->q_num_heads;
	struct value *in[6] = {}, *out[3], *decay, *y;
	struct ir *ir = l->ir;
	const int64_t *k;
	int err = check_linear(l);

	if (err)
		return err;
	in[1] = state_heads(ir, l->in[1], p->kv_num_heads, heads);
	in[2] = state_heads(ir, l->in[2], heads, heads);
	k = in[1]->view.shape.dim;
	in[0] = RESHAPE(ir, state_heads(ir, l->in[0], p->q_num_heads, q_heads), k[0], heads,
			q_heads / heads, k[2], k[3]);
	in[0] = emit_moved(ir, in[0], 2, 3);
	in[3] = emit_widened(ir, l->in[3]);
	if (!in[3])
		in[3] = emit_expand(ir, ir_scalar(ir, SLUICE_F32, 0),
				    SLUICE_SHAPE(k[0], heads, k[3], in[2]->view.shape.dim[3]));
	decay = l->in[4] ? emit(ir, "Exp", state_heads(ir, l->in[4], heads, heads)) :
			   ir_scalar(ir, SLUICE_F32, 1);
	in[4] = emit_expand(ir, decay, &in[1]->view.shape);
	if (l->in[5])
		in[5] = emit_expand(ir, emit_moved(ir, emit_widened(ir, l->in[5]), 2, 1),
				    SLUICE_SHAPE(k[0], heads, k[2]));
	lower_call(ir, OWN_DOMAIN, "LinearSteps",
		   &(struct call){ SLUICE_LATEST_OPSET, in, 6, max(l->node.n_outputs, 2) }, out);
	if (ir->err)
		return 0;
	y = emit_by(ir, "Mul", emit_moved(ir, out[0], 2, 1), p->scale ?: 1 / sqrt((double)k[3]));
	l->out[0] = RESHAPE(ir, emit_cast(ir, y, dtype), k[0], k[2],
			    q_heads * in[2]->view.shape.dim[3]);
	for (int i = 1; i < l->node.n_outputs; i++)
		l->out[i] = emit_cast(ir, emit_moved(ir, out[i], i, 1),
				      l->in[3] ? l->in[3]->view.dtype : dtype);
	return 0;
}

static const struct lowering lowerings[] = {
	{ { TAKES("Attention", 3, 7, SLUICE_FLOAT_TYPES), .max_outputs = 4,
	    .same_type_inputs = BIT(K) | BIT(PAST_K), PARAMS(attention_params, struct attention) },
	  lower_attention },
	{ { TAKES("RotaryEmbedding", 3, 4, SLUICE_NARROW_FLOAT_TYPES),
	    PARAMS(rotary_params, struct rotary) },
	  lower_rotary },
	{ { TAKES("LinearAttention", 3, 6, SLUICE_NARROW_FLOAT_TYPES), .max_outputs = 3,
	    .same_type_inputs = ~BIT(3), PARAMS(linear_params, struct linear) },
	  lower_linear },
};

LOWERINGS(lowerings);
