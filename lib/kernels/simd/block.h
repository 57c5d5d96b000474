/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A block of a matrix product in registers, for the products that oneDNN does less well. */
#ifndef KERNELS_SIMD_BLOCK_H
#define KERNELS_SIMD_BLOCK_H

#include "kernels/simd/simd.h"
#include "tensor/order.h"

/* The sums fill 16 of 32 registers, or 12 of 16. */
#if LANES == 16 || !defined(X86)
#define ROWS 8
#else
#define ROWS 6
#endif

/* The columns of the right matrix are stored in panels of this many. */
#define PANEL (2 * LANES)

/*
 * Writes a panel for each PANEL indices of @axis, and starts a new one after @each. Its rows go
 * through the other axes in @order, and zeros fill them up.
 */
#define pack_panels PER_ISA(pack_panels)
void pack_panels(float *packed, const struct sluice_view *weights, int axis, int64_t each,
		 struct order order);

/* Unrolled, so that the sums live in registers. */
#define FOR_EACH_SUM(r, v, rows, vectors)                        \
	_Pragma("GCC unroll 8") for (int r = 0; r < (rows); r++) \
		_Pragma("GCC unroll 2") for (int v = 0; v < (vectors); v++)

/* It takes this many blocks to fetch as much ahead as each of them reads. */
#define BLOCKS_PER_FETCH 4

/*
 * Adds the products of @rows rows and @depth rows of @panel to @sum, and fetches from @coming. A
 * row's elements are at @taps if it @has_taps, else side by side. The last three are constants.
 */
static always_inline void block_accumulate(vf sum[ROWS][2], const float *const row[ROWS],
					   const int64_t *taps, const float *panel, int64_t depth,
					   const float *coming, bool has_taps, int rows,
					   int vectors)
{
	int64_t k = 0;

#pragma GCC unroll 4
	for (const float *end = panel + depth * PANEL; panel != end; panel += PANEL) {
		vf right[2] = { vf_load(panel), vf_load(panel + LANES) };
		const int64_t at = has_taps ? *taps++ : k++;

		__builtin_prefetch(coming, 0, 2);
		coming += PANEL / BLOCKS_PER_FETCH;
		FOR_EACH_SUM(r, v, rows, vectors)
			sum[r][v] += row[r][at] * right[v];
	}
}

static always_inline void block_bound(vf sum[ROWS][2], struct sluice_epilogue bounds, int rows,
				      int vectors)
{
	if (bounds.low > -INFINITY) {
		FOR_EACH_SUM(r, v, rows, vectors)
			sum[r][v] = vf_max(vf_splat(bounds.low), sum[r][v]);
	}
	if (bounds.high < INFINITY) {
		FOR_EACH_SUM(r, v, rows, vectors)
			sum[r][v] = vf_min(vf_splat(bounds.high), sum[r][v]);
	}
}

/* ROWS, or at most 5. A block of few rows waits on its own sums, so the last ones share theirs out. */
static inline int block_rows(int64_t left)
{
	int rows = ROWS;

	if (left < 4 * ROWS)
		rows = DIV_ROUND_UP((int)left, DIV_ROUND_UP((int)left, ROWS));
	return rows == ROWS ? ROWS : min(rows, 5);
}

/* Calls @block(..., rows) with @rows, from block_rows(), as a constant. */
#define WITH_ROWS(rows, block, ...)                  \
	((rows) == ROWS ? block(__VA_ARGS__, ROWS) : \
	 (rows) == 5	? block(__VA_ARGS__, 5) :    \
	 (rows) == 4	? block(__VA_ARGS__, 4) :    \
	 (rows) == 3	? block(__VA_ARGS__, 3) :    \
	 (rows) == 2	? block(__VA_ARGS__, 2) :    \
			  block(__VA_ARGS__, 1))

#endif
