/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Choosing lanes at run time. */
#ifndef KERNELS_SIMD_PERMUTE_H
#define KERNELS_SIMD_PERMUTE_H

#include "kernels/simd/lanes.h"

/* Lane i is lane @index[i] of @v, modulo LANES. */
static always_inline vf vf_permute(vf v, vi index)
{
#if LANES == 16
	return _mm512_permutexvar_ps((__m512i)index, v);
#elif LANES == 8
	return _mm256_permutevar8x32_ps(v, (__m256i)index);
#else
	return (vf){ v[index[0] & 3], v[index[1] & 3], v[index[2] & 3], v[index[3] & 3] };
#endif
}

#endif
