// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* sluice pack: offsets for the buffers in a CSV file. */
#include <sluice/pack.h>
#include <sluice/tiling.h>

#include "cli.h"
#include "csv.h"
#include "output.h"

/* Meeting a capacity decides whether something runs at all, so it is worth a longer wait. */
#define DEFAULT_SECONDS 1
#define DEFAULT_SECONDS_TO_FIT 10

enum {
	ID,
	LOWER,
	UPPER,
	SIZE,
	ALIGNMENT,
	OFFSET
};

static const struct csv_column columns[] = {
	[ID] = { "id" },
	[LOWER] = { "lower" },
	[UPPER] = { "upper" },
	[SIZE] = { "size" },
	[ALIGNMENT] = { "alignment", .optional = true },
	[OFFSET] = { "offset", .optional = true },
};

struct arguments {
	const char *path, *output;
	struct sluice_pack_options options;
	bool json;
};

struct table {
	struct sluice_pack_item *items;
	char **ids;
	size_t count, item_room, id_room;
	bool has_alignment;
};

static const struct argp_option option_list[] = {
	{ "capacity", 'c', "SIZE", 0, "Stop at the first packing within SIZE; fail without one" },
	{ "time-limit", 't', "SECONDS", 0, "Search this long at most (1, or 10 with --capacity)" },
	{ "threads", 'j', "N", 0, "Search on N threads (one for each core)" },
	{ "output", 'o', "FILE.csv", 0, "Write the rows with an offset column" },
	{ "json", 'J', NULL, 0, "Print one JSON object" },
	{},
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct arguments *args = state->input;
	char *end;

	switch (key) {
	case 'c':
		args->options.capacity = cli_size(state, "--capacity", arg);
		return 0;
	case 't':
		args->options.time_limit = strtod(arg, &end);
		if (*end || !(args->options.time_limit > 0))
			argp_error(state, "--time-limit: '%s' is not a number of seconds above 0",
				   cli_printable(arg));
		return 0;
	case 'j':
		args->options.threads =
			(int)cli_integer(state, "--threads", arg, 1, SLUICE_PACK_MAX_THREADS);
		return 0;
	case 'o':
		args->output = arg;
		return 0;
	case 'J':
		args->json = true;
		return 0;
	case ARGP_KEY_ARG:
		if (args->path)
			return ARGP_ERR_UNKNOWN;
		args->path = arg;
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "name a CSV file with the columns id,lower,upper,size");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int read_item(const struct csv_row *row, struct sluice_pack_item *item)
{
	uint64_t value[ARRAY_SIZE(columns)] = {};

	for (size_t column = LOWER; column < ARRAY_SIZE(columns); column++) {
		int err = csv_u64(row, column, &value[column]);

		if (err)
			return err;
	}
	if (value[UPPER] > INT64_MAX)
		return csv_fail(row, UPPER, "is above 2^63 - 1");
	if (value[UPPER] < value[LOWER])
		return csv_fail(row, UPPER, "is below lower; a buffer lives during [lower, upper)");
	if (value[ALIGNMENT] && value[OFFSET] % value[ALIGNMENT])
		return csv_fail(row, OFFSET, "is not a multiple of the alignment");
	*item = (struct sluice_pack_item){
		.lower = (int64_t)value[LOWER],
		.upper = (int64_t)value[UPPER],
		.size = value[SIZE],
		.alignment = value[ALIGNMENT],
		.fixed = row->text[OFFSET],
		.offset = value[OFFSET],
	};
	return 0;
}

static int add_row(void *user, const struct csv_row *row)
{
	struct table *table = user;
	int err;

	if (table->count == SLUICE_PACK_MAX_ITEMS)
		return csv_fail(row, ID, "is past the limit of %d buffers", SLUICE_PACK_MAX_ITEMS);
	err = cli_grow(&table->items, table->count, &table->item_room, sizeof(*table->items));
	err = err ?: cli_grow(&table->ids, table->count, &table->id_room, sizeof(*table->ids));
	err = err ?: read_item(row, &table->items[table->count]);
	if (err)
		return err;
	table->has_alignment |= row->text[ALIGNMENT] != NULL;
	table->ids[table->count] = strdup(row->text[ID]);
	return table->ids[table->count++] ? 0 : fail_nomem();
}

static void write_id(FILE *file, const char *id)
{
	/* A spreadsheet would run these as formulas. */
	const bool formula = strchr("=+-@", id[0]) && id[1 + strspn(id + 1, "0123456789")];
	const bool quoted = strpbrk(id, "\",;\t\r\n ");

	fprintf(file, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
	for (; *id; id++) {
		if (*id == '"')
			fputc('"', file);
		fputc(*id, file);
	}
	fputs(quoted ? "\"" : "", file);
}

static void write_table(FILE *file, const void *user)
{
	const struct table *table = user;

	fprintf(file, "id,lower,upper,size,%soffset\n", table->has_alignment ? "alignment," : "");
	for (size_t i = 0; i < table->count; i++) {
		const struct sluice_pack_item *item = &table->items[i];

		write_id(file, table->ids[i]);
		fprintf(file, ",%" PRId64 ",%" PRId64 ",%" PRIu64, item->lower, item->upper,
			item->size);
		if (table->has_alignment)
			fprintf(file, ",%" PRIu64, max(item->alignment, 1));
		fprintf(file, ",%" PRIu64 "\n", item->offset);
	}
}

static void print_result(const struct arguments *args, size_t count,
			 const struct sluice_pack_result *result)
{
	const uint64_t bound = result->lower_bound_bytes;

	/* Jansson's integers stop at 2^63, and these do not. */
	if (args->json) {
		printf("{\n  \"buffers\": %zu,\n  \"peak_bytes\": %" PRIu64
		       ",\n  \"lower_bound_bytes\": %" PRIu64 ",\n  \"fits\": %s\n}\n",
		       count, result->peak_bytes, bound, result->fits ? "true" : "false");
		return;
	}
	cli_row("buffers", "%10zu", count);
	cli_size_row("lower bound", bound);
	cli_size_row("peak", result->peak_bytes);
	cli_row("above the bound", "%9.2f%%",
		bound ? 100 * (double)(result->peak_bytes - bound) / (double)bound : 0);
	if (args->options.capacity) {
		cli_size_row("capacity", args->options.capacity);
		cli_row("fits", "%10s", result->fits ? "yes" : "no");
	}
}

static int explain_miss(const struct arguments *args, const struct sluice_pack_result *result)
{
	const bool hopeless = result->lower_bound_bytes > args->options.capacity;

	return sluice_fail(-ENOSPC,
			   "%s: %s within %" PRIu64 " bytes; raise --capacity to %" PRIu64 "%s",
			   args->path, hopeless ? "no packing is" : "found no packing",
			   args->options.capacity, result->peak_bytes,
			   hopeless ? "" : ", or try a longer --time-limit");
}

static int pack(const struct arguments *args, struct table *table)
{
	struct sluice_pack_result result;
	int err = csv_read(args->path, columns, ARRAY_SIZE(columns), add_row, table);

	if (err)
		return err;
	err = sluice_pack(table->items, table->count, &args->options, &result);
	if (err)
		return sluice_fail(err, "%s: %s%s", args->path, sluice_error(),
				   err == -EINVAL ? " (the first row of data is item 0)" : "");
	err = args->output ? output_write(args->output, write_table, table) : 0;
	if (err)
		return err;
	print_result(args, table->count, &result);
	return result.fits ? 0 : explain_miss(args, &result);
}

static int pack_main(int argc, char **argv)
{
	static const struct argp argp = {
		option_list, parse_option, "FILE.csv",
		"Give buffers offsets in one arena, and keep it small.\v"
		"The columns are id, lower, upper and size; a buffer lives during [lower, upper). "
		"An alignment column is optional, and so is an offset column that fixes some "
		"buffers in place. '-' reads standard input."
	};
	struct arguments args = {};
	struct table table = {};
	struct sluice_platform host;
	int err;

	argp_parse(&argp, argc, argv, 0, NULL, &args);
	if (!args.options.time_limit)
		args.options.time_limit = args.options.capacity ? DEFAULT_SECONDS_TO_FIT :
								  DEFAULT_SECONDS;
	if (!args.options.threads && !sluice_platform_host(&host))
		args.options.threads = (int)host.cores;
	err = pack(&args, &table);
	while (table.count--)
		free(table.ids[table.count]);
	free(table.ids);
	free(table.items);
	return err ? cli_fail() : EXIT_SUCCESS;
}

COMMAND(pack, "Give buffers with known lifetimes their offsets in one arena", pack_main);
