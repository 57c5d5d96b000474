// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* sluice tile: how an operator's work is divided among a platform's cores. */
#include <sluice/eager.h>

#include "cli.h"

#define MAX_INPUTS 16
#define MAX_ATTRS 16
#define MAX_VALUES 16

struct tile {
	const char *platform;
	bool json;
	int n_dtypes;
	enum sluice_dtype dtypes[MAX_INPUTS];
	struct sluice_shape shapes[MAX_INPUTS];
	struct sluice_attr attrs[MAX_ATTRS];
	struct attr_values {
		int64_t ints[MAX_VALUES];
		float floats[MAX_VALUES];
		const char *string;
	} values[MAX_ATTRS];
	struct sluice_call call;
};

enum {
	OPTION_SHAPE = 256,
	OPTION_DTYPE,
	OPTION_ATTR,
	OPTION_PLATFORM,
	OPTION_JSON
};

static const struct argp_option options[] = {
	{ "shape", OPTION_SHAPE, "4x1024", 0, "The next input's shape" },
	{ "dtype", OPTION_DTYPE, "TYPE", 0, "The next input's type: f32 (the default), f16, ..." },
	{ "attr", OPTION_ATTR, "NAME=VALUE", 0, "An attribute, such as axis=1 or axes=0,2" },
	{ "platform", OPTION_PLATFORM, "NAME|FILE", 0,
	  "host (the default), ascend310p, ascend910b, ascend950 or an INI file" },
	{ "json", OPTION_JSON, NULL, 0, "Print one JSON object" },
	{},
};

/* The index for one more of something that an option adds. */
static int next_index(struct argp_state *state, const char *option, int *count, int most)
{
	if (*count == most)
		argp_error(state, "give %s at most %d times", option, most);
	return (*count)++;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct tile *t = state->input;
	int i, err = 0;

	switch (key) {
	case OPTION_SHAPE:
		i = next_index(state, "--shape", &t->call.n_inputs, MAX_INPUTS);
		err = sluice_parse_shape(arg, &t->shapes[i]);
		break;
	case OPTION_DTYPE:
		i = next_index(state, "--dtype", &t->n_dtypes, MAX_INPUTS);
		err = sluice_parse_dtype(arg, &t->dtypes[i]);
		break;
	case OPTION_ATTR:
		i = next_index(state, "--attr", &t->call.n_attrs, MAX_ATTRS);
		t->attrs[i].name = strsep(&arg, "=");
		t->values[i].string = arg;
		err = arg ? 0 : sluice_fail(-EINVAL, "write --attr as NAME=VALUE");
		break;
	case OPTION_PLATFORM:
		t->platform = arg;
		break;
	case OPTION_JSON:
		t->json = true;
		break;
	case ARGP_KEY_ARG:
		err = t->call.op ? sluice_fail(-EINVAL, "give one operator") : 0;
		t->call.op = arg;
		break;
	case ARGP_KEY_END:
		if (!t->call.op || !t->call.n_inputs)
			err = sluice_fail(-EINVAL, "give an operator and a --shape");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	if (err)
		argp_error(state, "%s", cli_printable(sluice_error()));
	return 0;
}

static const struct argp argp = {
	options,
	parse_option,
	"OP",
	"Show how an operator's work is divided among a platform's cores."
	"\vOP is a name such as IsInf, or DOMAIN.NAME. The last --shape and --dtype also serve for "
	"any further inputs that the operator requires.",
	plugin_option,
};

/* Reads the attribute's text as the type that @op wants. */
static int parse_attr(const struct sluice_op *op, struct sluice_attr *attr, struct attr_values *v)
{
	const struct sluice_param *param = op->params;
	const char *text = v->string;
	char *end;

	while (param && param->name && strcmp(param->name, attr->name) != 0)
		param++;
	attr->type = param ? param->type : SLUICE_ATTR_STRINGS;
	if (attr->type != SLUICE_ATTR_INTS && attr->type != SLUICE_ATTR_FLOATS) {
		*attr = (struct sluice_attr){ attr->name, SLUICE_ATTR_STRINGS, 1,
					      .strings = &v->string };
		return 0;
	}
	attr->values = attr->type == SLUICE_ATTR_INTS ? (void *)v->ints : v->floats;
	for (errno = 0; attr->count < MAX_VALUES; text = end + 1) {
		if (attr->type == SLUICE_ATTR_INTS)
			v->ints[attr->count++] = strtoll(text, &end, 10);
		else
			v->floats[attr->count++] = strtof(text, &end);
		if (errno || end == text || (*end && *end != ','))
			break;
		if (!*end)
			return 0;
	}
	return sluice_fail(-EINVAL, "--attr %s: '%s' is not 1 to %d %s, with commas between",
			   attr->name, v->string, MAX_VALUES,
			   attr->type == SLUICE_ATTR_INTS ? "integers" : "numbers");
}

static int tile(struct tile *t, const struct sluice_platform *platform,
		struct sluice_tile_report *report)
{
	const struct sluice_op *op = sluice_op_named(t->call.op, SLUICE_LATEST_OPSET);
	const struct sluice_tensor *inputs[MAX_INPUTS];
	struct sluice_tensor in[MAX_INPUTS], out = {};
	struct sluice_tensor *outputs[] = { &out };
	struct sluice_call call = t->call;
	int err = 0;

	if (!op)
		return -EOPNOTSUPP;
	call.n_inputs = clamp(max(op->min_inputs, t->n_dtypes), call.n_inputs, MAX_INPUTS);
	for (int i = 0; i < call.n_inputs; i++) {
		in[i] = sluice_tensor_of(NULL, t->dtypes[min(i, max(t->n_dtypes, 1) - 1)],
					 &t->shapes[min(i, t->call.n_inputs - 1)]);
		inputs[i] = &in[i];
	}
	for (int i = 0; i < call.n_attrs && !err; i++)
		err = parse_attr(op, &t->attrs[i], &t->values[i]);
	call.in = inputs;
	call.attrs = t->attrs;
	call.out = outputs;
	call.n_outputs = 1;
	return err ?: sluice_call_tile(&call, platform, report);
}

static void print_json(const struct sluice_platform *platform, const struct sluice_tile_report *r)
{
	json_t *elements = json_array();

	for (uint32_t i = 0; i < r->cores; i++)
		json_array_append_new(elements, json_integer(r->core_elements[i]));
	cli_print_json(json_pack("{sI sI sI sI so sb}", "tiling_key", (json_int_t)r->key,
				 "block_dim", (json_int_t)r->block_dim, "tile_bytes",
				 (json_int_t)r->tile_bytes, "workspace_bytes",
				 (json_int_t)r->workspace_bytes, "core_elements", elements,
				 "planning_only", platform->planning_only));
}

static void print_table(const struct sluice_platform *platform, const struct sluice_tile_report *r)
{
	cli_row("platform", "%10s  (%u cores%s)", cli_printable(platform->name), platform->cores,
		platform->planning_only ? ", for planning only" : "");
	cli_row("tiling key", "%10u", r->key);
	cli_row("block dimension", "%10u", r->block_dim);
	cli_size_row("tile", r->tile_bytes);
	cli_size_row("workspace", r->workspace_bytes);
	for (uint32_t first = 0, last = 0; first < r->cores; first = ++last) {
		char label[32];

		while (last + 1 < r->cores && r->core_elements[last + 1] == r->core_elements[first])
			last++;
		if (first == last)
			snprintf(label, sizeof(label), "core %u", first);
		else
			snprintf(label, sizeof(label), "cores %u to %u", first, last);
		cli_row(label, "%10" PRId64 "  elements%s", r->core_elements[first],
			first == last ? "" : " each");
	}
}

static int tile_main(int argc, char **argv)
{
	struct tile t = { .platform = "host", .dtypes = { SLUICE_F32 } };
	struct sluice_tile_report report;
	struct sluice_platform platform;

	argp_parse(&argp, argc, argv, 0, NULL, &t);
	if (sluice_platform_load(t.platform, &platform) || tile(&t, &platform, &report))
		return cli_fail();
	if (t.json)
		print_json(&platform, &report);
	else
		print_table(&platform, &report);
	return EXIT_SUCCESS;
}

COMMAND(tile, "Show how an operator's work is divided among cores", tile_main);
