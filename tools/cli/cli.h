/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the subcommands share. Each is a file that defines one struct command. */
#ifndef CLI_H
#define CLI_H

#include <argp.h>
#include <jansson.h>

#include "base/base.h"

/* Beside EXIT_SUCCESS, and EXIT_FAILURE for "failed, refused or does not fit". */
#define EXIT_USAGE 2

struct command {
	const char *name;
	const char *summary;
	/* argv[0] is "sluice NAME". Returns the exit status. */
	int (*main)(int argc, char **argv);
};

/* Adds a command to the table that main() searches. */
#define COMMAND(id, summary_, main_)             \
	static const struct command id##_command \
		__attribute__((used, section("commands"), aligned(8))) = { #id, summary_, main_ }

/* As the children of a struct argp, adds --plugin. */
extern const struct argp_child plugin_option[];

/* Prints sluice_error() and returns EXIT_FAILURE. */
int cli_fail(void);

/* @text without control characters, which a terminal would obey. Valid until the next call. */
const char *cli_printable(const char *text);

/* Doubles the *@room of the array at *@items, if its @count elements of @size bytes fill it. */
int cli_grow(void *items, size_t count, size_t *room, size_t size);

/* Option values. Each exits with EXIT_USAGE on one that it cannot read. */
uint64_t cli_size(const struct argp_state *state, const char *option, const char *text);
int64_t cli_integer(const struct argp_state *state, const char *option, const char *text,
		    int64_t low, int64_t high);

/* @text as a JSON string, even if it is not valid UTF-8. */
json_t *json_text(const char *text);

/* Prints and frees @object. */
void cli_print_json(json_t *object);

/* A row of the readable table: a label, and a value. */
void cli_row(const char *label, const char *format, ...) __attribute__((format(printf, 2, 3)));
void cli_size_row(const char *label, uint64_t bytes);

#endif
