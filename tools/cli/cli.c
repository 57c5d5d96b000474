// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Reading option values, growing lists, and printing results and errors. */
#include <stdarg.h>

#include "cli.h"

const char *cli_printable(const char *text)
{
	static char out[SLUICE_ERROR_MAX];
	size_t n = 0;

	for (const unsigned char *p = (const void *)text; *p && n < sizeof(out) - 1; p++) {
		/* U+0080 to U+009F are controls too. */
		bool c1 = p[0] == 0xc2 && p[1] >= 0x80 && p[1] <= 0x9f;

		out[n++] = (char)(c1 || *p < ' ' || *p == 0x7f ? '?' : *p);
		p += c1;
	}
	out[n] = '\0';
	return out;
}

int cli_fail(void)
{
	fflush(stdout);
	fprintf(stderr, "sluice: %s\n", cli_printable(sluice_error()));
	return EXIT_FAILURE;
}

int cli_grow(void *items, size_t count, size_t *room, size_t size)
{
	size_t wanted = max(2 * *room, 256);
	void *grown;

	if (count < *room)
		return 0;
	grown = reallocarray(*(void **)items, wanted, size);
	if (!grown)
		return fail_nomem();
	*(void **)items = grown;
	*room = wanted;
	return 0;
}

uint64_t cli_size(const struct argp_state *state, const char *option, const char *text)
{
	uint64_t bytes = 0;

	if (sluice_parse_size(text, &bytes))
		argp_error(state, "%s: %s", option, cli_printable(sluice_error()));
	if (!bytes)
		argp_error(state, "%s must be above zero", option);
	return bytes;
}

int64_t cli_integer(const struct argp_state *state, const char *option, const char *text,
		    int64_t low, int64_t high)
{
	int64_t value;
	char *end;

	errno = 0;
	value = strtoll(text, &end, 10);
	if (errno || end == text || *end || value < low || value > high)
		argp_error(state, "%s: '%s' is not a whole number from %" PRId64 " to %" PRId64,
			   option, cli_printable(text), low, high);
	return value;
}

json_t *json_text(const char *text)
{
	json_t *string = json_string(text);
	autofree char *plain = string ? NULL : strdup(text);

	if (!plain)
		return string;
	for (char *p = plain; *p; p++)
		*p = *p & 0x80 ? '?' : *p;
	return json_string(plain);
}

void cli_print_json(json_t *object)
{
	json_dumpf(object, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
	putchar('\n');
	json_decref(object);
}

void cli_row(const char *label, const char *format, ...)
{
	va_list args;

	printf("%-22s ", label);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

void cli_size_row(const char *label, uint64_t bytes)
{
	cli_row(label, "%10s  (%" PRIu64 " bytes)", sluice_size_text(bytes).s, bytes);
}
