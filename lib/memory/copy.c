// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* SDMA between spans: checks their bounds, and records that the stream uses them. */
#include "memory/allocator.h"

struct sluice_span sluice_span_of(struct sluice_buffer *buffer)
{
	return (struct sluice_span){
		.address = sluice_buffer_address(buffer),
		.size = sluice_buffer_size(buffer),
		.buffer = buffer,
	};
}

/* Turns *@place's offset in @span into a place in its buffer. */
static int use_part(struct sluice_stream *stream, const struct sluice_span *span, uint64_t size,
		    struct sluice_place *place)
{
	if (!stream)
		return sluice_fail(-EINVAL, "SDMA between spans needs a stream");
	if (place->offset > span->size || size > span->size - place->offset)
		return sluice_fail(-ERANGE,
				   "%" PRIu64 " bytes at offset %" PRIu64
				   " do not lie in a span of %" PRIu64 " bytes",
				   size, place->offset, span->size);
	if (span->allocator && !(span->allocator->own_backing && span->allocator->own_streams))
		return sluice_fail(
			-EINVAL,
			"a stream cannot copy a span whose allocator has a runtime's own backing or events");
	*place = sluice_at(span->buffer, span->offset + place->offset);
	return sluice_span_use(span, stream);
}

int sluice_span_copy(struct sluice_stream *stream, const struct sluice_span *dst,
		     uint64_t dst_offset, const struct sluice_span *src, uint64_t src_offset,
		     uint64_t size)
{
	struct sluice_place to = { .offset = dst_offset }, from = { .offset = src_offset };
	int err = use_part(stream, dst, size, &to) ?: use_part(stream, src, size, &from);

	return err ?: sluice_stream_copy(stream, to, from, size);
}

int sluice_span_fill(struct sluice_stream *stream, const struct sluice_span *dst, uint64_t offset,
		     uint8_t value, uint64_t size)
{
	struct sluice_place to = { .offset = offset };

	return use_part(stream, dst, size, &to) ?: sluice_stream_fill(stream, to, value, size);
}

int sluice_span_submit(struct sluice_stream *stream, const struct sluice_launch *launch,
		       const struct sluice_span *spans)
{
	struct sluice_place places[SLUICE_MAX_SLOTS];
	struct sluice_launch bound = *launch;

	/* Too many are refused below. */
	for (unsigned int i = 0; i < min(launch->nr_bindings, SLUICE_MAX_SLOTS); i++) {
		int err;

		places[i].offset = launch->bindings ? launch->bindings[i].offset : 0;
		err = use_part(stream, &spans[i], 0, &places[i]);
		if (err)
			return fail_context(err, "slot %u", i);
	}
	bound.bindings = places;
	return sluice_stream_submit(stream, &bound);
}
