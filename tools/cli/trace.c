// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Reading allocation traces. */
#include <search.h>
#include <strings.h>

#include "cli.h"
#include "csv.h"
#include "trace.h"

enum {
	OP,
	ID,
	SIZE
};

static const struct csv_column columns[] = {
	[OP] = { "op" },
	[ID] = { "id" },
	[SIZE] = { "size", .optional = true },
};

struct live_block {
	const char *id;
	size_t step;
	char text[];
};

struct reader {
	struct trace *trace;
	size_t room;
	void *live; /* a search tree of struct live_block */
	uint64_t live_bytes;
};

static int compare_ids(const void *a, const void *b)
{
	return strcmp(((const struct live_block *)a)->id, ((const struct live_block *)b)->id);
}

static struct live_block *find_block(const struct reader *r, const char *id)
{
	struct live_block **node = tfind(&(struct live_block){ id }, &r->live, compare_ids);

	return node ? *node : NULL;
}

static int read_alloc(struct reader *r, const struct csv_row *row, struct trace_step *step)
{
	struct live_block *block = find_block(r, row->text[ID]);
	size_t length = strlen(row->text[ID]) + 1;
	struct trace *trace = r->trace;
	int err;

	if (block)
		return csv_fail(row, ID, "is still live from line %" PRIu64,
				trace->steps[block->step].line);
	if (!row->text[SIZE])
		return csv_fail(row, OP, "needs a number of bytes in a column named size");
	err = csv_u64(row, SIZE, &step->size);
	if (err)
		return err;
	if (check_add_overflow(r->live_bytes, step->size, &r->live_bytes) ||
	    r->live_bytes > INT64_MAX)
		return csv_fail(row, SIZE, "takes the live bytes past 2^63 - 1");
	trace->peak_live_bytes = max(trace->peak_live_bytes, r->live_bytes);
	step->block = trace->blocks++;

	block = malloc(sizeof(*block) + length);
	if (!block)
		return fail_nomem();
	block->id = memcpy(block->text, row->text[ID], length);
	block->step = trace->count;
	if (tsearch(block, &r->live, compare_ids))
		return 0;
	free(block);
	return fail_nomem();
}

static int read_free(struct reader *r, const struct csv_row *row, struct trace_step *step)
{
	struct live_block *block = find_block(r, row->text[ID]);

	if (!block)
		return csv_fail(row, ID, "is not live: it was never allocated, or is freed twice");
	step->is_free = true;
	step->size = r->trace->steps[block->step].size;
	step->block = r->trace->steps[block->step].block;
	r->live_bytes -= step->size;
	tdelete(block, &r->live, compare_ids);
	free(block);
	return 0;
}

static int read_row(void *user, const struct csv_row *row)
{
	struct trace_step step = { .line = row->line };
	struct reader *r = user;
	int err = cli_grow(&r->trace->steps, r->trace->count, &r->room, sizeof(step));

	if (err)
		return err;
	if (strcasecmp(row->text[OP], "alloc") == 0)
		err = read_alloc(r, row, &step);
	else if (strcasecmp(row->text[OP], "free") == 0)
		err = read_free(r, row, &step);
	else
		err = csv_fail(row, OP, "is neither alloc nor free");
	if (!err)
		r->trace->steps[r->trace->count++] = step;
	return err;
}

int trace_read(const char *path, struct trace *trace)
{
	struct reader r = { .trace = trace };
	int err;

	*trace = (struct trace){};
	err = csv_read(path, columns, ARRAY_SIZE(columns), read_row, &r);
	tdestroy(r.live, free);
	return err;
}
