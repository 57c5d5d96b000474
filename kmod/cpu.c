// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Moving pieces with the CPU. */
#include <linux/io.h>

#include "launch.h"

#define TURN_PIECES 8

/* The extent that one side of a copy last used, which the next row is likely to lie in too. */
struct sluice_cursor {
	struct sluice_buffer *buffer;
	u64 offset;
	struct sluice_extent extent;
};

struct sluice_mover {
	struct sluice_cursor src, dst;
	unsigned int nr_rows;
};

/* The address of a byte. *@length is cut to what is contiguous there. */
static __always_inline void *sluice_cursor_seek(struct sluice_cursor *cursor,
						struct sluice_buffer *buffer, u64 offset,
						size_t *length)
{
	if (cursor->buffer != buffer || offset - cursor->offset >= cursor->extent.length) {
		cursor->buffer = buffer;
		cursor->offset = offset - sluice_buffer_chunk(buffer, offset, &cursor->extent);
	}
	offset -= cursor->offset;
	*length = min_t(size_t, *length, cursor->extent.length - offset);
	return cursor->extent.cpu + offset;
}

/* One side of the piece, or both, is I/O memory. */
static void sluice_move_io(const struct sdma_piece *piece, void *to, void *from, size_t length)
{
	const struct sluice_buffer *dst = piece->dst_buffer, *src = piece->src_buffer;
	u8 bounce[256];

	if (!src) {
		memset_io(sluice_iomem(to), piece->value, length);
	} else if (!src->iomem) {
		memcpy_toio(sluice_iomem(to), from, length);
	} else if (!dst->iomem) {
		memcpy_fromio(to, sluice_iomem(from), length);
	} else {
		for (size_t done = 0, part; done < length; done += part) {
			part = min(length - done, sizeof(bounce));
			memcpy_fromio(bounce, sluice_iomem(from + done), part);
			memcpy_toio(sluice_iomem(to + done), bounce, part);
		}
	}
}

static __always_inline void sluice_move_row(struct sluice_mover *mover,
					    const struct sdma_piece *piece, u64 row, bool io)
{
	u64 dst = piece->dst + row * piece->dst_pitch, src = piece->src + row * piece->src_pitch;

	for (size_t done = 0, length; done < piece->length; done += length) {
		void *to, *from = NULL;

		length = piece->length - done;
		to = sluice_cursor_seek(&mover->dst, piece->dst_buffer, dst + done, &length);
		if (piece->src_buffer)
			from = sluice_cursor_seek(&mover->src, piece->src_buffer, src + done,
						  &length);
		if (io)
			sluice_move_io(piece, to, from, length);
		else if (from)
			memcpy(to, from, length);
		else
			memset(to, piece->value, length);
	}
}

static __always_inline void sluice_move_piece(struct sluice_mover *mover,
					      const struct sdma_piece *piece, bool io)
{
	for (u64 row = 0; row < piece->rows; row++) {
		sluice_move_row(mover, piece, row, io);
		if (++mover->nr_rows % 256 == 0)
			cond_resched();
	}
}

/* All of a serial run, which has no awkward buffer. */
void sluice_cpu_run(struct sdma_run *run)
{
	struct sluice_mover mover = {};
	struct sdma_cursor cursor = {};
	struct sdma_piece piece;

	if (run->stopped)
		return;
	while (sdma_run_next(run, &cursor, &piece))
		sluice_move_piece(&mover, &piece, false);
	run->result.cpu_bytes = run->bytes;
}

static void sluice_cpu_piece(const struct sdma_piece *piece)
{
	const struct sluice_buffer *dst = piece->dst_buffer, *src = piece->src_buffer;
	struct sluice_mover mover = {};

	sluice_move_piece(&mover, piece, dst->iomem || (src && src->iomem));
	if (dst->awkward)
		wmb(); /* Combined writes must land before the piece counts as done. */
	if (dst->iomem)
		readb(sluice_iomem(mover.dst.extent.cpu)); /* So must posted ones. */
}

/* Move any piece of @launch, and add what happened to @outcome. */
void sluice_cpu_move(const struct sluice_launch *launch, const struct sdma_piece *piece,
		     struct sluice_outcome *outcome)
{
	const struct sluice_buffer *dst = piece->dst_buffer, *src = piece->src_buffer;
	int err = 0;

	if (launch->no_cpu)
		err = -EOPNOTSUPP;
	else if (dst->dmabuf || (src && src->dmabuf))
		err = sluice_dmabuf_access(piece, sluice_cpu_piece);
	else
		sluice_cpu_piece(piece);
	if (err)
		outcome->status = err;
	else
		outcome->cpu_bytes += piece->rows * piece->length;
}

void sluice_cpu_work(struct work_struct *work)
{
	struct sluice_engine *engine = container_of(work, struct sluice_engine, work.work);
	struct sdma_piece pieces[TURN_PIECES];
	struct sluice_launch *launch;
	u32 count;

	while ((count = sluice_sched_take(engine, &launch, pieces, TURN_PIECES))) {
		struct sluice_outcome outcome = {};

		for (u32 i = 0; !outcome.status && i < count; i++)
			sluice_cpu_move(launch, &pieces[i], &outcome);
		sluice_sched_finish(launch, pieces, count, &outcome);
		cond_resched();
	}
}
