// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* sluice ops: list the operators that a model may use. */
#include <sluice/graph.h>

#include "cli.h"

#define OPTION_JSON 256

static const struct argp_option options[] = {
	{ "json", OPTION_JSON, NULL, 0, "Print one JSON object" },
	{},
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	if (key != OPTION_JSON)
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = true;
	return 0;
}

static const struct argp argp = {
	options,
	parse_option,
	NULL,
	"List the operators that a model may use, each with its lowest opset, whether it can be "
	"called eagerly, and the types of its first input.",
	plugin_option,
};

/* The widest groups come first. */
static void print_types(uint32_t types)
{
	static const struct {
		const char *name;
		uint32_t mask;
	} groups[] = {
		{ "any", SLUICE_NUMBER_TYPES | SLUICE_TYPE(BOOL) },
		{ "numbers", SLUICE_NUMBER_TYPES },
		{ "integers", SLUICE_SIGNED_TYPES | SLUICE_UNSIGNED_TYPES },
		{ "floats", SLUICE_FLOAT_TYPES },
		{ "signed", SLUICE_SIGNED_TYPES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		if ((types & groups[i].mask) != groups[i].mask)
			continue;
		types &= ~groups[i].mask;
		printf("%s%s", groups[i].name, types ? ", " : "");
	}
	for (; types; types &= types - 1)
		printf("%s%s", sluice_dtype_name(__builtin_ctz(types)),
		       types & (types - 1) ? ", " : "");
}

/* It is Markdown too, as the manual has it. */
static void print_table(const struct sluice_operator *operators, size_t count)
{
	printf("| %-27s | Opset | Eager | Types |\n", "Operator");
	puts("|-----------------------------|-------|-------|-------|");
	for (const struct sluice_operator *op = operators; op < operators + count; op++) {
		char name[256];

		snprintf(name, sizeof(name), "%s%s%s", op->domain, *op->domain ? "." : "",
			 op->name);
		printf("| %-27s | %5d | %-5s | ", cli_printable(name), op->since,
		       op->is_registered ? "yes" : "");
		print_types(op->types);
		puts(" |");
	}
}

static void print_json(const struct sluice_operator *operators, size_t count)
{
	json_t *list = json_array();

	for (const struct sluice_operator *op = operators; op < operators + count; op++) {
		json_t *types = json_array();

		for (uint32_t left = op->types; left; left &= left - 1)
			json_array_append_new(types,
					      json_string(sluice_dtype_name(__builtin_ctz(left))));
		json_array_append_new(list, json_pack("{ss ss si sb so}", "domain", op->domain,
						      "name", op->name, "opset", op->since, "eager",
						      op->is_registered, "types", types));
	}
	cli_print_json(json_pack("{so}", "operators", list));
}

static int ops_main(int argc, char **argv)
{
	autofree struct sluice_operator *operators = NULL;
	bool json = false;
	size_t count;

	argp_parse(&argp, argc, argv, 0, NULL, &json);
	if (sluice_graph_operators(&operators, &count))
		return cli_fail();
	if (json)
		print_json(operators, count);
	else
		print_table(operators, count);
	return EXIT_SUCCESS;
}

COMMAND(ops, "List the operators that a model may use", ops_main);
