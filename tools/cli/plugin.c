// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The option --plugin, for each command that knows operators. */
#include <sluice/op.h>

#include "cli.h"

#define OPTION_PLUGIN 1024

static const struct argp_option options[] = {
	{ "plugin", OPTION_PLUGIN, "FILE.so", 0, "Load custom operators; may be repeated" },
	{},
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	if (key != OPTION_PLUGIN)
		return ARGP_ERR_UNKNOWN;
	if (sluice_plugin_load(arg))
		exit(cli_fail());
	return 0;
}

const struct argp_child plugin_option[] = { { &(const struct argp){ options, parse_option } }, {} };
