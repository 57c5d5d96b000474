// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* From indices to offsets, and the plain movers. */
#include "kernels/indices.h"
#include "kernels/simd/index.h"
#include "tensor/loop.h"

/* With a constant @bytes, each copy is one move. */
static always_inline void copy_sized(const struct items items, int64_t bytes, bool takes)
{
#pragma GCC unroll 4
	for (int64_t i = 0; i < items.count; i++) {
		char *place = items.base + items.offset[i], *item = items.list + i * items.step;

		memcpy(takes ? item : place, takes ? place : item, bytes);
	}
}

static always_inline void copy_items(const struct items *items, bool takes)
{
	if (items->bytes == 4)
		copy_sized(*items, 4, takes);
	else if (items->bytes == 8)
		copy_sized(*items, 8, takes);
	else if (items->bytes == 2)
		copy_sized(*items, 2, takes);
	else if (items->bytes == 1)
		copy_sized(*items, 1, takes);
	else
		copy_sized(*items, items->bytes, takes);
}

void items_take(const struct items *items)
{
	copy_items(items, true);
}

void items_put(const struct items *items)
{
	copy_items(items, false);
}

static always_inline int64_t index_at(const char *data, bool wide)
{
	return wide ? *(const int64_t *)data : *(const int32_t *)data;
}

/* Returns whether any index is out of range. With @narrow, the size and pitch fit 32 bits. */
static always_inline bool add_offsets(int64_t *restrict offset, struct indices indices,
				      int64_t count, int64_t step, bool wide, bool narrow)
{
	uint64_t bad = 0;

	for (int64_t i = 0; i < count; i++) {
		int64_t index = index_at(indices.data + i * step, wide);
		uint64_t place = index + (index < 0 ? indices.size : 0);

		/* Its top bit is set if the place is negative, or past the last. */
		bad |= place | (indices.size - 1 - place);
		offset[i] = (int64_t)(offset[i] + (narrow ? (uint64_t)(uint32_t)place *
								    (uint32_t)indices.pitch :
							    place * indices.pitch));
	}
	return bad >> 63;
}

int indices_add(int64_t *offset, struct indices indices, int64_t count)
{
	bool wide = indices.dtype == SLUICE_I64, bad;

	if (!wide)
		bad = add_offsets(offset, indices, count, indices.step, false, false);
	else if (indices.step == 8 && (uint64_t)(indices.size | indices.pitch) <= UINT32_MAX)
		bad = add_offsets(offset, indices, count, 8, true, true);
	else
		bad = add_offsets(offset, indices, count, indices.step, true, false);
	if (likely(!bad))
		return 0;
	for (int64_t i = 0; i < count; i++) {
		int err =
			check_index(index_at(indices.data + i * indices.step, wide), indices.size);

		if (err)
			return err;
	}
	return sluice_fail(-ERANGE, "an index was out of range, and changed during the run");
}

/*
 * The commonest case in one pass, which overlaps its misses: words, by a row of i64. Returns how far
 * it got, for it leaves the last few, and all from an index that is negative or out of range.
 */
static always_inline int64_t move_words(char *list, char *base, int64_t step, int64_t ahead,
					const struct indices indices, int64_t count, bool takes)
{
	const int batch = CACHE_LINE / 4;
	int64_t i = 0;

	while (i + batch <= count) {
		/* The next row's elements come in no order, so nothing else would fetch them early. */
		if (takes)
			__builtin_prefetch(base + ahead + 4 * i);
#pragma GCC unroll 16
		for (int k = 0; k < batch; k++, i++, base += step) {
			uint64_t index = ((const uint64_t *)indices.data)[i];
			char *place, *item = list + 4 * i;

			if (unlikely(index >= (uint64_t)indices.size))
				return i;
			place = base + (int64_t)index * indices.pitch;
			memcpy(takes ? item : place, takes ? place : item, 4);
		}
	}
	return i;
}

static int64_t take_words(char *list, char *base, int64_t step, int64_t ahead,
			  struct indices indices, int64_t count)
{
	/* Along the innermost axis, an address takes no arithmetic. */
	if (!step && indices.pitch == 4)
		return move_words(list, base, 0, ahead, indices, count, true);
	return move_words(list, base, step, ahead, indices, count, true);
}

/* View 0 is the list, view 1 the indices and view 2 the tensor. */
static int move_row(mover *move, const struct loop *loop, char *const *data, int64_t row,
		    struct indices indices, int64_t bytes)
{
	const int64_t *step = loop->step[0], *pitch = loop->step[1];
	bool are_words = bytes == 4 && step[0] == 4 && indices.dtype == SLUICE_I64 && step[1] == 8;
	char *list = data[0] + row * pitch[0], *base = data[2] + row * pitch[2];
	int64_t offset[INDEX_BATCH], first = 0;

	indices.data = data[1] + row * pitch[1];
	if (are_words && move == items_take)
		first = take_words(list, base, step[2], pitch[2], indices, loop->size[0]);
	else if (are_words && move == items_put)
		first = move_words(list, base, step[2], 0, indices, loop->size[0], false);
	for (; first < loop->size[0]; first += INDEX_BATCH) {
		int64_t count = min(loop->size[0] - first, INDEX_BATCH), place = first * step[2];
		int err;

		for (int64_t i = 0; i < count; i++, place += step[2])
			offset[i] = place;
		indices.data = data[1] + row * pitch[1] + first * step[1];
		err = indices_add(offset, indices, count);
		if (err)
			return err;
		move(&(struct items){ base, offset, list + first * step[0], step[0], bytes,
				      count });
	}
	return 0;
}

int move_elements(mover *move, const struct sluice_view *tensor, const struct sluice_view *indices,
		  const struct sluice_view *list, int64_t axis)
{
	int bytes = sluice_dtype_size(tensor->dtype), err = 0;
	struct sluice_view others[] = { *indices, *tensor };
	char *data[LOOP_MAX_VIEWS] = {};
	struct indices row;
	struct loop loop;

	if (!sluice_shape_count(&list->shape))
		return 0;
	others[1].shape = list->shape;
	others[1].stride[axis] = 0;
	loop_init(&loop, list, others, 2);
	if (loop.size[0] < 8 && loop.size[1] > loop.size[0])
		loop_swap_levels(&loop, 0, 1);
	row = (struct indices){ NULL, indices->dtype, loop.step[0][1], tensor->shape.dim[axis],
				tensor->stride[axis] * bytes };
	for (int64_t p = 0, planes = loop_planes(&loop); p < planes && !err; p++) {
		loop_plane(&loop, p, data);
		for (int64_t r = 0; r < loop.size[1] && !err; r++)
			err = move_row(move, &loop, data, r, row, bytes);
	}
	return err;
}

int move_parts(mover *move, const struct sluice_view *tensor, const struct sluice_view *indices,
	       const struct sluice_view *list, int64_t batch_dims)
{
	const struct sluice_shape *shape = &tensor->shape;
	int last = indices->shape.rank - 1, size = sluice_dtype_size(tensor->dtype);
	int64_t length = indices->shape.dim[last], index_size = sluice_dtype_size(indices->dtype);
	int64_t tuples = shape_span(&indices->shape, 0, last);
	int64_t per_batch = shape_span(&indices->shape, batch_dims, last), left = per_batch;
	int64_t batch_bytes = shape_span(shape, batch_dims, shape->rank) * size, batch = 0;
	int64_t bytes = shape_span(shape, batch_dims + length, shape->rank) * size;
	int64_t offset[INDEX_BATCH];

	for (int64_t first = 0; first < tuples; first += INDEX_BATCH) {
		int64_t count = min(tuples - first, INDEX_BATCH), pitch = bytes;

		for (int64_t i = 0; i < count; i++) {
			offset[i] = batch;
			batch += --left ? 0 : batch_bytes;
			left = left ?: per_batch;
		}
		for (int64_t k = length - 1; k >= 0; pitch *= shape->dim[batch_dims + k--]) {
			struct indices column = { (char *)indices->data +
							  (first * length + k) * index_size,
						  indices->dtype, length * index_size,
						  shape->dim[batch_dims + k], pitch };
			int err = indices_add(offset, column, count);

			if (err)
				return err;
		}
		move(&(struct items){ tensor->data, offset, (char *)list->data + first * bytes,
				      bytes, bytes, count });
	}
	return 0;
}

int check_index_type(const struct sluice_view *indices)
{
	if (indices->dtype != SLUICE_I32 && indices->dtype != SLUICE_I64)
		return sluice_fail(-EINVAL, "indices are %s; they must be i32 or i64",
				   sluice_dtype_name(indices->dtype));
	return 0;
}

static int fail_misfit(const struct sluice_node *node)
{
	return sluice_fail(-EINVAL, "indices of shape %s do not fit data of shape %s",
			   sluice_shape_text(&node->in[1].shape).s,
			   sluice_shape_text(&node->in[0].shape).s);
}

int check_elements(const struct sluice_node *node, int64_t *axis)
{
	const struct sluice_shape *data = &node->in[0].shape, *indices = &node->in[1].shape;
	int err = check_index_type(&node->in[1]) ?: sluice_axis(axis, data->rank);
	bool fits = data->rank == indices->rank;

	for (int a = 0; fits && a < data->rank; a++)
		fits = a == *axis || indices->dim[a] <= data->dim[a];
	return err ?: fits ? 0 : fail_misfit(node);
}

int check_parts(const struct sluice_node *node, int64_t batch_dims, struct sluice_shape *list)
{
	const struct sluice_shape *data = &node->in[0].shape, *indices = &node->in[1].shape;
	int64_t length = indices->rank ? indices->dim[indices->rank - 1] : 0;

	if (batch_dims < 0 || batch_dims >= indices->rank || batch_dims + length > data->rank ||
	    memcmp(data->dim, indices->dim, batch_dims * sizeof(*data->dim)) != 0)
		return fail_misfit(node);
	*list = *indices;
	list->rank--;
	for (int64_t a = batch_dims + length; a < data->rank; a++, list->rank++) {
		if (list->rank < SLUICE_MAX_RANK)
			list->dim[list->rank] = data->dim[a];
	}
	return check_index_type(&node->in[1]) ?: sluice_shape_check(list);
}
