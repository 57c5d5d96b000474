// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A graph's declared inputs: describing them, checking tensors against them, binding symbols. */
#include <stdarg.h>
#include <stdio.h>

#include "base/arena.h"
#include "graph/ports.h"

/* What does not fit is cut. */
__attribute__((format(printf, 3, 4))) static void append(char *text, size_t size,
							 const char *format, ...)
{
	size_t used = strlen(text);
	va_list args;

	va_start(args, format);
	vsnprintf(text + used, size - used, format, args);
	va_end(args);
}

struct sluice_text sluice_port_text(const struct sluice_port *port)
{
	struct sluice_text text = {};

	append(text.s, sizeof(text.s), "%s",
	       port->dtype ? sluice_dtype_name(port->dtype) : "any type");
	if (port->shape.rank <= 0)
		append(text.s, sizeof(text.s), port->shape.rank ? " of any shape" : " scalar");
	for (int i = 0; i < min(port->shape.rank, SLUICE_MAX_RANK); i++) {
		const char *gap = i ? " x " : " ";

		if (port->shape.dim[i] >= 0)
			append(text.s, sizeof(text.s), "%s%" PRId64, gap, port->shape.dim[i]);
		else
			append(text.s, sizeof(text.s), "%s%s", gap, port->dim_name[i] ?: "?");
	}
	return text;
}

/* What about @input is not as declared, or NULL. */
static const char *mismatch(const struct sluice_port *port, const struct sluice_view *input)
{
	if (port->dtype && port->dtype != input->dtype)
		return "type";
	if (port->shape.rank >= 0 && port->shape.rank != input->shape.rank)
		return "shape";
	for (int i = 0; i < port->shape.rank; i++) {
		if (port->shape.dim[i] >= 0 && port->shape.dim[i] != input->shape.dim[i])
			return "shape";
	}
	return NULL;
}

static int check_input(const struct sluice_port *port, const struct sluice_view *input)
{
	const struct sluice_port given = { .dtype = input->dtype, .shape = input->shape };
	int err = sluice_shape_check(&input->shape);

	if (err)
		return fail_context(err, "input '%s'", port->name);
	if (!sluice_dtype_size(input->dtype))
		return sluice_fail(-EINVAL, "input '%s' needs a type; the model takes %s",
				   port->name, sluice_port_text(port).s);
	if (mismatch(port, input))
		return sluice_fail(-EINVAL,
				   "input '%s' has the wrong %s: it is %s, and the model takes %s",
				   port->name, mismatch(port, input), sluice_port_text(&given).s,
				   sluice_port_text(port).s);
	return 0;
}

int graph_check_inputs(const struct sluice_graph *graph, const struct sluice_view *inputs)
{
	size_t count;
	const struct sluice_port *ports = sluice_graph_inputs(graph, &count);
	int err = 0;

	if (count && !inputs)
		return sluice_fail(-EINVAL, "the model takes %zu inputs, and got none", count);
	for (size_t i = 0; i < count && !err; i++)
		err = check_input(&ports[i], &inputs[i]);
	return err;
}

struct binder {
	struct arena arena;
	const struct sluice_port *ports;
	size_t n_ports;
	/* The caller's come first. One that is known to be unbound has the size SLUICE_UNKNOWN. */
	ARRAY(struct sluice_dim) symbols;
	size_t n_given;
	char unbound[SLUICE_ERROR_MAX / 2];
};

static const char *symbol_of(const struct sluice_port *port, int axis)
{
	return port->shape.dim[axis] < 0 ? port->dim_name[axis] : NULL;
}

static struct sluice_dim *find_symbol(const struct binder *b, const char *name)
{
	for (size_t i = 0; i < b->symbols.count; i++) {
		if (!strcmp(b->symbols.at[i].name, name))
			return &b->symbols.at[i];
	}
	return NULL;
}

static bool is_declared(const struct binder *b, const char *name)
{
	for (const struct sluice_port *port = b->ports; port < b->ports + b->n_ports; port++) {
		for (int axis = 0; axis < port->shape.rank; axis++) {
			if (symbol_of(port, axis) && !strcmp(symbol_of(port, axis), name))
				return true;
		}
	}
	return false;
}

static int learn_dims(struct binder *b, const struct sluice_dim *dims, size_t n_dims)
{
	char list[SLUICE_ERROR_MAX] = "";

	for (size_t i = 0; i < n_dims; i++) {
		const struct sluice_dim *known = find_symbol(b, dims[i].name);

		if (dims[i].size < 0 || (known && known->size != dims[i].size))
			return sluice_fail(-EINVAL, "dimension '%s' needs one size, of 0 or more",
					   dims[i].name);
		if (!is_declared(b, dims[i].name))
			append(list, sizeof(list), "%s'%s'", *list ? " or " : "", dims[i].name);
		if (arena_append(&b->arena, &b->symbols, dims[i]))
			return -ENOMEM;
	}
	b->n_given = n_dims;
	if (!*list)
		return 0;
	for (size_t i = 0; i < b->n_ports; i++)
		append(list, sizeof(list), "; '%s' is %s", b->ports[i].name,
		       sluice_port_text(&b->ports[i]).s);
	return sluice_fail(-EINVAL, "no input has a dimension named %s", list);
}

static int learn_shape(struct binder *b, const struct sluice_port *port,
		       const struct sluice_view *input)
{
	int err = check_input(port, input);

	for (int axis = 0; axis < port->shape.rank && !err; axis++) {
		struct sluice_dim dim = { symbol_of(port, axis), input->shape.dim[axis] };
		const struct sluice_dim *known = dim.name ? find_symbol(b, dim.name) : &dim;

		if (!known)
			err = arena_append(&b->arena, &b->symbols, dim);
		else if (known->size != dim.size && known < b->symbols.at + b->n_given)
			err = sluice_fail(-EINVAL,
					  "dimension '%s' is set to %" PRId64 ", but is %" PRId64
					  " in input '%s'",
					  dim.name, known->size, dim.size, port->name);
	}
	return err;
}

#define note_unbound(b, format, ...)                                                       \
	append((b)->unbound, sizeof((b)->unbound), "%s" format, *(b)->unbound ? ", " : "", \
	       __VA_ARGS__)

static int complete_shape(struct binder *b, const struct sluice_port *port,
			  struct sluice_view *input)
{
	struct sluice_shape shape = port->shape;
	int err;

	if (shape.rank < 0)
		note_unbound(b, "the shape of '%s'", port->name);
	for (int axis = 0; axis < shape.rank; axis++) {
		struct sluice_dim dim = { symbol_of(port, axis), shape.dim[axis] };
		const struct sluice_dim *known = dim.name ? find_symbol(b, dim.name) : NULL;

		if (known) {
			shape.dim[axis] = known->size;
		} else if (dim.name) {
			note_unbound(b, "'%s'", dim.name);
			if (arena_append(&b->arena, &b->symbols, dim))
				return -ENOMEM;
		} else if (dim.size < 0) {
			note_unbound(b, "axis %d of '%s'", axis, port->name);
		}
	}
	if (*b->unbound)
		return 0;
	err = check_input(port, &(struct sluice_view){ .dtype = input->dtype, .shape = shape });
	if (!err)
		*input = sluice_view_of(input->data, input->dtype, &shape);
	return err;
}

int sluice_graph_bind(const struct sluice_graph *graph, const struct sluice_dim *dims,
		      size_t n_dims, struct sluice_view *inputs)
{
	struct binder b = {};
	int err;

	b.ports = sluice_graph_inputs(graph, &b.n_ports);
	err = learn_dims(&b, dims, n_dims);
	for (size_t i = 0; i < b.n_ports && !err; i++) {
		inputs[i].dtype = inputs[i].dtype ?: b.ports[i].dtype;
		if (inputs[i].shape.rank != SLUICE_UNKNOWN)
			err = learn_shape(&b, &b.ports[i], &inputs[i]);
	}
	for (size_t i = 0; i < b.n_ports && !err; i++) {
		bool can_say_more = strlen(b.unbound) < sizeof(b.unbound) - 1;

		if (inputs[i].shape.rank == SLUICE_UNKNOWN && can_say_more)
			err = complete_shape(&b, &b.ports[i], &inputs[i]);
	}
	arena_release(&b.arena);
	if (!err && *b.unbound)
		return sluice_fail(-ENODATA, "no size is given for %s", b.unbound);
	return err;
}
