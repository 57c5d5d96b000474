// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Measures the machine's limits: f32 multiply-adds in registers, and reading from main memory. */
#include <pthread.h>

#include "timeline.h"

/* Short ones, so that most are not interrupted by another process. */
#define SAMPLES 256
#define MEMORY_BYTES (256 * MiB)
/* Enough independent sums to hide the latency of two pipes, and few enough for 16 registers. */
#define SUMS 12
#define TURNS (1 << 16)

/* Returns the operations done, and leaves a result so that they are done. */
#define DEFINE_MULTIPLY_ADD(name, bytes, ...)                                   \
	__attribute__((__VA_ARGS__)) static double name(volatile float *result) \
	{                                                                       \
		float __attribute__((vector_size(bytes))) sum[SUMS] = {};       \
		float factor = *result;                                         \
                                                                                \
		for (int i = 0; i < SUMS; i++)                                  \
			sum[i] += (float)i;                                     \
		for (int turn = 0; turn < TURNS; turn++) {                      \
			_Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) \
				sum[i] = sum[i] * factor + factor;              \
		}                                                               \
		for (int i = 1; i < SUMS; i++)                                  \
			sum[0] += sum[i];                                       \
		for (int i = 0; i < bytes / 4; i++)                             \
			*result = sum[0][i];                                    \
		return 2.0 * TURNS * SUMS * bytes / 4;                          \
	}

DEFINE_MULTIPLY_ADD(multiply_add_baseline, 16, noinline)
#ifdef __x86_64__
DEFINE_MULTIPLY_ADD(multiply_add_avx2, 32, target("avx2,fma"))
DEFINE_MULTIPLY_ADD(multiply_add_avx512, 64, target("avx512f"))
#endif

struct probe {
	pthread_t thread;
	/* Returns the work done. */
	double (*sample)(const struct probe *p, int i);
	const char *memory;
	size_t sample_bytes;
	/* The median, in work for each nanosecond. */
	double rate;
};

static double compute(const struct probe *p, int i)
{
	volatile float result = 0.5f;

#ifdef __x86_64__
	if (!strcmp(sluice_isa(), "avx2"))
		return multiply_add_avx2(&result);
	if (!strcmp(sluice_isa(), "avx512"))
		return multiply_add_avx512(&result);
#endif
	return multiply_add_baseline(&result);
}

/* The C library has the widest loads that this machine offers. */
static double read_memory(const struct probe *p, int i)
{
	return memchr(p->memory + i * p->sample_bytes, 0, p->sample_bytes) ? 0 : p->sample_bytes;
}

static void *run_probe(void *probe)
{
	struct probe *p = probe;
	double rates[SAMPLES];

	for (int i = 0; i < SAMPLES; i++) {
		uint64_t begin_ns = monotonic_ns();

		rates[i] = p->sample(p, i);
		rates[i] /= (double)(monotonic_ns() - begin_ns ?: 1);
	}
	p->rate = sort_for_median(rates, SAMPLES);
	return NULL;
}

static int total_rate(struct probe *probes, unsigned int threads,
		      double (*sample)(const struct probe *p, int i), double *rate)
{
	unsigned int started = 0;

	for (; started < threads; started++) {
		probes[started].sample = sample;
		if (pthread_create(&probes[started].thread, NULL, run_probe, &probes[started]))
			break;
	}
	*rate = 0;
	for (unsigned int i = 0; i < started; i++) {
		pthread_join(probes[i].thread, NULL);
		*rate += probes[i].rate;
	}
	if (started < threads)
		return sluice_fail(-EAGAIN, "cannot start threads to measure the machine");
	return 0;
}

int roofline_measure(unsigned int threads, struct roofline *roofline)
{
	autofree struct probe *probes = calloc(threads, sizeof(*probes));
	autofree char *memory = malloc(MEMORY_BYTES);
	int err;

	if (!probes || !memory)
		return fail_nomem();
	memset(memory, 1, MEMORY_BYTES);
	for (unsigned int i = 0; i < threads; i++) {
		probes[i].sample_bytes = MEMORY_BYTES / threads / SAMPLES;
		probes[i].memory = memory + MEMORY_BYTES / threads * i;
	}
	err = total_rate(probes, threads, compute, &roofline->gflops);
	return err ?: total_rate(probes, threads, read_memory, &roofline->gbytes);
}
