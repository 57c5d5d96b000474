// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * What copies and pages cost.
 *
 *   sdma host           the speed of a large copy, beside memcpy()
 *   sdma /dev/sluice0   instructions, of all threads: run it under "tools/vm/run --icount", where
 *                       a nanosecond is an instruction, with the module memcpy_cost loaded
 */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <sluice/sdma.h>

#include "base/base.h"
#include "base/clock.h"
#include "ratios.h"

#define ROUNDS 9
#define BLOCK 256
#define MAX_BLOCKS 640
#define MAX_BUFFERS 200
#define PAGE (2 * MiB)

struct bench {
	struct sluice_device *device;
	struct sluice_queue *queue;
	struct sluice_place places[2]; /* source, destination */
	char *from, *to;
	uint64_t size;
	struct sluice_launch launch;
	struct sluice_buffer *buffers[MAX_BUFFERS];
	unsigned int blocks, nr_buffers;
	struct iovec reads[MAX_BLOCKS], writes[MAX_BLOCKS];
};

static int misses;

/* Ends a row with its target. */
static void judge(bool met, const char *target)
{
	printf("  %s: %s\n", target, met ? "met" : "MISSED");
	misses += !met;
}

static void must(int err)
{
	if (err) {
		fprintf(stderr, "sdma: %s\n", sluice_error());
		exit(1);
	}
}

static void bench_open(struct bench *b, const char *name, struct sluice_device_options options,
		       uint64_t size)
{
	*b = (struct bench){ .size = size };
	must(sluice_device_open(name, &options, &b->device));
	must(sluice_queue_create(b->device, &b->queue));
	for (int i = 0; i < 2; i++)
		must(sluice_buffer_alloc(b->device, size, &b->places[i].buffer));
	b->from = sluice_buffer_address(b->places[0].buffer);
	b->to = sluice_buffer_address(b->places[1].buffer);
	for (uint64_t i = 0; i < size; i += 61)
		b->from[i] = (char)(i | 1);
}

static void bench_close(struct bench *b)
{
	sluice_context_destroy(b->launch.context);
	sluice_queue_destroy(b->queue);
	for (int i = 0; i < 2; i++)
		sluice_buffer_destroy(b->places[i].buffer);
	sluice_device_close(b->device);
}

static void copy(struct bench *b)
{
	uint64_t ticket;

	must(sluice_copy(b->queue, b->places[1], b->places[0], b->size, &ticket));
	must(sluice_queue_wait(b->queue, ticket, SLUICE_FOREVER, NULL));
}

static void plain_memcpy(struct bench *b)
{
	memcpy(b->to, b->from, b->size);
}

static void replay(struct bench *b)
{
	uint64_t ticket;

	must(sluice_queue_launch(b->queue, &b->launch, &ticket));
	must(sluice_queue_wait(b->queue, ticket, SLUICE_FOREVER, NULL));
}

static void writev_blocks(struct bench *b)
{
	if (process_vm_writev(getpid(), b->reads, b->blocks, b->writes, b->blocks, 0) !=
	    (ssize_t)b->blocks * BLOCK)
		must(fail_errno("process_vm_writev"));
}

/* The best of @tries means over @calls, in nanoseconds. */
static double measure(void (*fn)(struct bench *), struct bench *b, int tries, int calls)
{
	double best = 1e18;

	while (tries--) {
		uint64_t start = monotonic_ns();
		double ns;

		for (int i = 0; i < calls; i++)
			fn(b);
		ns = (double)(monotonic_ns() - start);
		best = min(best, ns / calls);
	}
	return best;
}

static void verify(const void *got, const void *want, uint64_t size)
{
	if (memcmp(got, want, size) != 0)
		must(sluice_fail(-EIO, "a copy gave the wrong bytes"));
}

static void verify_copy(struct bench *b, uint64_t size)
{
	b->size = size;
	memset(b->to, 0, size);
	copy(b);
	verify(b->to, b->from, size);
}

static void time_host(void)
{
	static struct bench b;
	double medians[3];

	printf("Host device, 256 MiB   GB/s  memcpy GB/s  median ratio\n");
	for (unsigned int threads = 1; threads <= 2; threads++) {
		double ratios[ROUNDS], ours = 0, theirs = 0;

		bench_open(&b, "host", (struct sluice_device_options){ threads }, 256 * MiB);
		verify_copy(&b, b.size);
		for (int i = 0; i < ROUNDS; i++) {
			double speed = (double)b.size / measure(copy, &b, 3, 1);
			double peer = (double)b.size / measure(plain_memcpy, &b, 3, 1);

			ratios[i] = speed / peer;
			ours = max(ours, speed);
			theirs = max(theirs, peer);
		}
		medians[threads] = median_of(ratios, ROUNDS);
		printf("%u thread(s) %15.1f %12.1f %13.2f", threads, ours, theirs,
		       medians[threads]);
		record_ratio("A 256 MiB copy on host", "memcpy", (int)threads, medians[threads],
			     0.95);
		if (threads == 1)
			judge(medians[1] >= 0.95, "0.95 or more");
		else
			judge(medians[2] > medians[1], "more than one thread");
		bench_close(&b);
	}
}

static double row(const char *name, double ours, const char *peer, double theirs)
{
	printf("%-44s %10.0f  %-18s %10.0f %6.3f", name, ours, peer, theirs, ours / theirs);
	record_ratio(name, peer, 1, theirs / ours, 0);
	return ours / theirs;
}

/* Blocks scattered on both sides, each in a page of its own. */
static void count_replay(struct bench *b, unsigned int blocks)
{
	static struct sluice_desc descs[MAX_BLOCKS];
	static char memory[2][MAX_BLOCKS * 4096] __attribute__((aligned(4096)));
	char name[64];
	double ours, theirs;

	for (size_t i = 0; i < blocks; i++) {
		size_t from = i * 37 % blocks * 4096, to = i * 11 % blocks * 4096;

		descs[i] = (struct sluice_desc){ .slicing = sluice_slice_evenly(BLOCK, 0),
						 .src = { .offset = from },
						 .dst = { .offset = to, .slot = 1 } };
		b->reads[i] = (struct iovec){ memory[0] + from, BLOCK };
		b->writes[i] = (struct iovec){ memory[1] + to, BLOCK };
	}
	b->blocks = blocks;
	sluice_context_destroy(b->launch.context);
	b->launch = (struct sluice_launch){ .bindings = b->places, .nr_bindings = 2 };
	must(sluice_context_create(b->device, descs, blocks, NULL, 0, &b->launch.context));
	ours = measure(replay, b, 3, 20);
	for (size_t i = 0; i < blocks; i++)
		verify(b->to + descs[i].dst.offset, b->from + descs[i].src.offset, BLOCK);
	snprintf(name, sizeof(name), "Each 256 B copy of a %u-descriptor context", blocks);
	theirs = measure(writev_blocks, b, 3, 20);
	judge(row(name, ours / blocks, "process_vm_writev", theirs / blocks) <= 0.5, "0.5 or less");
}

static double kernel_memcpy(void)
{
	FILE *file = fopen("/sys/module/memcpy_cost/parameters/ns", "re");
	char text[32];

	if (!file || !fgets(text, sizeof(text), file))
		must(fail_errno("the module memcpy_cost is not loaded"));
	fclose(file);
	return strtod(text, NULL);
}

static void count_lone(const char *name, bool ioctl)
{
	static struct bench b;
	double ours;

	bench_open(&b, name, (struct sluice_device_options){ .no_io_uring = ioctl }, BLOCK);
	verify_copy(&b, BLOCK);
	b.blocks = 1;
	b.reads[0] = (struct iovec){ &b.reads[MAX_BLOCKS / 2], BLOCK };
	b.writes[0] = (struct iovec){ &b.writes[MAX_BLOCKS / 2], BLOCK };
	ours = measure(copy, &b, 3, 200);
	row(ioctl ? "A lone 256 B copy, by ioctl" : "A lone 256 B copy, by io_uring", ours,
	    "process_vm_writev", measure(writev_blocks, &b, 3, 200));
	judge(ours <= 3000, "3,000 or fewer");
	bench_close(&b);
}

static void touch(volatile char *bytes, uint64_t size)
{
	for (uint64_t i = 0; i < size; i += 4 * KiB)
		bytes[i] = 1;
}

static void cycle_buffers(struct bench *b)
{
	for (unsigned int i = 0; i < b->nr_buffers; i++) {
		must(sluice_buffer_commit(b->buffers[i], 0, b->size));
		touch(sluice_buffer_address(b->buffers[i]), b->size);
	}
	for (unsigned int i = 0; i < b->nr_buffers; i++)
		must(sluice_buffer_release(b->buffers[i], 0, b->size));
}

static void cycle_anonymous(struct bench *b)
{
	touch(b->to, b->size);
	madvise(b->to, b->size, MADV_DONTNEED);
}

/* Of committing, touching and releasing @count buffers of @size, for each page. */
static double page_cost(struct bench *b, unsigned int count, uint64_t size)
{
	double cost;

	b->nr_buffers = count;
	b->size = size;
	for (unsigned int i = 0; i < count; i++)
		must(sluice_buffer_create(b->device, size, &b->buffers[i]));
	cost = measure(cycle_buffers, b, 1, 1);
	for (unsigned int i = 0; i < count; i++)
		sluice_buffer_destroy(b->buffers[i]);
	return cost * PAGE / (double)(count * size);
}

static void count_pages(const char *name)
{
	static struct bench b;
	double ours, theirs;

	must(sluice_device_open(name, NULL, &b.device));
	ours = page_cost(&b, 1, 256 * MiB);
	b.to = aligned_alloc(PAGE, b.size);
	if (!b.to || madvise(b.to, b.size, MADV_HUGEPAGE))
		must(fail_errno("no anonymous huge pages"));
	theirs = measure(cycle_anonymous, &b, 1, 1) * PAGE / (double)b.size;
	free(b.to);
	judge(row("Commit, touch, release: each page of 256 MiB", ours, "anonymous huge", theirs) <=
		      1.2,
	      "1.2 or less");
	theirs = page_cost(&b, MAX_BUFFERS / 10, PAGE);
	ours = page_cost(&b, MAX_BUFFERS, PAGE);
	judge(row("The same, in 200 buffers of one page", ours, "in 20 buffers", theirs) <= 1.01,
	      "no growth");
	sluice_device_close(b.device);
}

static void count_driver(const char *name)
{
	static struct bench b;

	printf("%-44s %10s  %-18s %10s %6s\n", "Instructions, submitted and awaited", "Sluice",
	       "Beside", "", "Ratio");
	bench_open(&b, name, (struct sluice_device_options){}, 64 * MiB);
	count_replay(&b, 64);
	count_replay(&b, MAX_BLOCKS);
	verify_copy(&b, 64 * MiB);
	judge(row("A 64 MiB copy", measure(copy, &b, 3, 1), "kernel memcpy", kernel_memcpy()) <=
		      1.05,
	      "1.05 or less");
	bench_close(&b);
	count_lone(name, false);
	count_lone(name, true);
	count_pages(name);
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fprintf(stderr, "usage: %s host|/dev/sluiceN\n", argv[0]);
		return 2;
	}
	if (!strcmp(argv[1], "host"))
		time_host();
	else
		count_driver(argv[1]);
	return !!misses;
}
