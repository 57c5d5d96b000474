// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Splitting work among cores. Each policy splits elements; rows and reductions build on that. */
#include <sluice/tiling.h>

#include "base/base.h"

/* Whole units of 32 elements, spread as evenly as they go. */
static void split_evenly(struct sluice_split *split, int64_t cores)
{
	split->blocks = cores;
	split->extra = 32;
	split->share = rounddown(split->count / cores, 32);
	split->longer = (split->count - split->share * cores) / 32;
}

static void split_host(struct sluice_split *split, int64_t cores, int narrowest)
{
	/* Measured with Add: on less than this, about 5 us of work, a second core gains nothing. */
	split_evenly(split, clamp(split->count / 32768, 1, cores));
}

static void split_block(struct sluice_split *split, int64_t cores, int narrowest)
{
	split_evenly(split, min(DIV_ROUND_UP(split->count, 32), cores));
}

static void split_coarse(struct sluice_split *split, int64_t cores, int narrowest)
{
	cores = min(DIV_ROUND_UP(split->count * narrowest, 4096), cores);
	split->share = roundup(DIV_ROUND_UP(split->count, cores), 512);
	split->blocks = DIV_ROUND_UP(split->count, split->share);
}

static const struct policy {
	void (*split)(struct sluice_split *split, int64_t cores, int narrowest);
	uint64_t reserved_bytes; /* of the local buffer, for the stack and tiling data */
	int64_t tile_unit;
} policies[] = {
	[SLUICE_POLICY_HOST] = { split_host, 0, 32 },
	[SLUICE_POLICY_BLOCK] = { split_block, 1024 + 24, 32 },
	[SLUICE_POLICY_COARSE] = { split_coarse, 0, 256 },
};

/* The bytes that a tile's buffers may take. The host needs no copies: its tiles only pace a loop. */
static uint64_t buffer_room(const struct sluice_platform *platform)
{
	uint64_t reserved = policies[platform->policy].reserved_bytes;

	if (platform->policy == SLUICE_POLICY_HOST)
		return max(platform->local_bytes, platform->cache_bytes);
	return max(platform->local_bytes, reserved) - reserved;
}

static int fail_no_room(const struct sluice_platform *platform, uint64_t bytes)
{
	return sluice_fail(-EINVAL,
			   "platform %s has a local buffer of %" PRIu64
			   " bytes; one tile needs %" PRIu64,
			   platform->name, platform->local_bytes,
			   policies[platform->policy].reserved_bytes + bytes);
}

/* All but the tile. */
static int split_among_cores(const struct sluice_platform *platform, int64_t rows, int64_t columns,
			     int narrowest, int buffer_bytes, struct sluice_split *split)
{
	int64_t count;

	if ((unsigned int)platform->policy >= ARRAY_SIZE(policies) || rows < 0 || columns < 0 ||
	    check_mul_overflow(max(rows, 1), max(columns, 1), &count) ||
	    count > SLUICE_MAX_ELEMENTS || narrowest < 1 || narrowest > 1024 || buffer_bytes < 1 ||
	    buffer_bytes > 16384)
		return sluice_fail(-EINVAL,
				   "a split's policy, count or element size is out of range");
	if (!platform->cores)
		return sluice_fail(-EINVAL, "platform %s has no cores", platform->name);
	*split = (struct sluice_split){ .count = rows * columns };
	if (split->count)
		policies[platform->policy].split(split, platform->cores, narrowest);
	return 0;
}

int sluice_split_elements(const struct sluice_platform *platform, int64_t count, int narrowest,
			  int buffer_bytes, struct sluice_split *split)
{
	int err = split_among_cores(platform, count, 1, narrowest, buffer_bytes, split);
	int64_t unit;

	if (err)
		return err;
	unit = policies[platform->policy].tile_unit;
	split->tile = (int64_t)rounddown(buffer_room(platform) / buffer_bytes, unit);
	return split->tile ? 0 : fail_no_room(platform, unit * buffer_bytes);
}

int sluice_split_broadcast(const struct sluice_platform *platform, const struct sluice_view *in,
			   int n_inputs, const struct sluice_view *out, struct sluice_split *split)
{
	int narrowest = sluice_dtype_size(out->dtype), bytes = narrowest;
	int err = sluice_shape_check(&out->shape);

	for (int i = 0; i < n_inputs && !err; i++) {
		struct sluice_shape both = out->shape;
		int size = sluice_dtype_size(in[i].dtype);

		if (!size)
			continue;
		err = sluice_shape_check(&in[i].shape);
		err = err ?: sluice_shape_broadcast(&both, &in[i].shape);
		if (!err && !sluice_shape_equal(&both, &out->shape))
			err = sluice_fail(-EINVAL, "shape %s does not broadcast to %s",
					  sluice_shape_text(&in[i].shape).s,
					  sluice_shape_text(&out->shape).s);
		narrowest = min(narrowest, size);
		bytes += size;
	}
	if (err)
		return err;
	return sluice_split_elements(platform, sluice_shape_count(&out->shape), narrowest,
				     2 * bytes, split);
}

/* @count whole things, as evenly as they go. */
static struct sluice_split split_units(int64_t count, int64_t cores, int64_t tile)
{
	struct sluice_split split = { count, min(count, cores), .extra = 1, .tile = tile };

	if (split.blocks) {
		split.share = count / split.blocks;
		split.longer = count % split.blocks;
	}
	return split;
}

int sluice_split_rows(const struct sluice_platform *platform, int64_t rows, int64_t columns,
		      int narrowest, int buffer_bytes, struct sluice_split *split)
{
	int err = split_among_cores(platform, rows, columns, narrowest, buffer_bytes, split);
	int64_t row_bytes, tile;

	if (err)
		return err;
	row_bytes = max(columns, 1) * buffer_bytes;
	tile = (int64_t)(buffer_room(platform) / row_bytes);
	if (!tile && platform->policy != SLUICE_POLICY_HOST)
		return fail_no_room(platform, row_bytes);
	*split = split_units(columns ? rows : 0, split->blocks, max(tile, 1));
	return 0;
}

int sluice_split_reduction(const struct sluice_platform *platform, int64_t outputs, int64_t reduced,
			   int element_bytes, int partial_bytes, struct sluice_reduction *reduction)
{
	struct sluice_platform share = *platform;
	struct sluice_split all;
	int err = split_among_cores(platform, outputs, reduced, element_bytes, partial_bytes, &all);

	if (err)
		return err;
	/* A result with nothing behind it must still be written. */
	reduction->outputs = split_units(outputs, max(all.blocks, 1), 1);
	share.cores = max(all.blocks / max(outputs, 1), 1);
	err = sluice_split_elements(&share, reduced, element_bytes, 2 * element_bytes,
				    &reduction->parts);
	if (err)
		return err;
	reduction->parts.blocks = max(reduction->parts.blocks, 1);
	reduction->outputs.tile = max(reduction->parts.tile / max(reduced, 1), 1);
	reduction->blocks = reduction->outputs.blocks * reduction->parts.blocks;
	reduction->workspace_bytes =
		reduction->parts.blocks > 1 ? outputs * reduction->parts.blocks * partial_bytes : 0;
	return 0;
}
