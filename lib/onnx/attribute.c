// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Attributes, and the Constant nodes that are nothing but one. */
#include "onnx/import.h"

#define ATTR_TYPE(name) onnx_AttributeProto_AttributeType_##name
#define ATTR_TAG(name) onnx_AttributeProto_##name##_tag

static const struct attr_form {
	/* The field that holds the value. */
	uint32_t tag;
	enum sluice_attr_type type;
	bool single;
	const char *refused;
} forms[] = {
	[ATTR_TYPE(FLOAT)] = { ATTR_TAG(f), SLUICE_ATTR_FLOATS, true },
	[ATTR_TYPE(INT)] = { ATTR_TAG(i), SLUICE_ATTR_INTS, true },
	[ATTR_TYPE(STRING)] = { ATTR_TAG(s), SLUICE_ATTR_STRINGS, true },
	[ATTR_TYPE(TENSOR)] = { ATTR_TAG(t), SLUICE_ATTR_TENSOR, true },
	[ATTR_TYPE(GRAPH)] = { ATTR_TAG(g), SLUICE_ATTR_GRAPH, true },
	[ATTR_TYPE(FLOATS)] = { ATTR_TAG(floats), SLUICE_ATTR_FLOATS },
	[ATTR_TYPE(INTS)] = { ATTR_TAG(ints), SLUICE_ATTR_INTS },
	[ATTR_TYPE(STRINGS)] = { ATTR_TAG(strings), SLUICE_ATTR_STRINGS },
	[ATTR_TYPE(TENSORS)] = { ATTR_TAG(tensors), .refused = "lists of tensors" },
	[ATTR_TYPE(GRAPHS)] = { ATTR_TAG(graphs), .refused = "lists of graphs" },
	[ATTR_TYPE(SPARSE_TENSOR)] = { ATTR_TAG(sparse_tensor), .refused = "sparse tensors" },
	[ATTR_TYPE(SPARSE_TENSORS)] = { ATTR_TAG(sparse_tensors), .refused = "sparse tensors" },
	[ATTR_TYPE(TYPE_PROTO)] = { ATTR_TAG(tp), .refused = "optionals and other types" },
	[ATTR_TYPE(TYPE_PROTOS)] = { ATTR_TAG(type_protos), .refused = "lists of types" },
};

/* The oldest files do not state the type; the field that is there tells it. */
static int find_form(struct source *source, struct range message, const struct attr_form **form)
{
	uint64_t stated = 0, seen = 0;

	for_each_field(f, source, message) {
		if (f.tag == ATTR_TAG(type))
			stated = f.number;
		for (size_t i = 1; i < ARRAY_SIZE(forms) && !seen; i++)
			seen = forms[i].tag == f.tag ? i : 0;
	}
	stated = stated ?: seen;
	if (source->err)
		return source->err;
	if (!stated || stated >= ARRAY_SIZE(forms))
		return sluice_fail(-EINVAL, "it has no known type");
	*form = &forms[stated];
	if ((*form)->refused)
		return sluice_fail(-EOPNOTSUPP, "%s are not supported", (*form)->refused);
	return 0;
}

/* Counts the values, and stores them if @values has room for @room. */
static size_t walk_list(struct source *source, struct arena *arena, struct range message,
			const struct attr_form *form, void *values, size_t room)
{
	size_t count = 0;

	for_each_field(f, source, message) {
		if (f.tag != form->tag)
			continue;
		if (form->type == SLUICE_ATTR_INTS) {
			for_each_number(n, source, f.bytes) {
				if (count++ < room)
					((int64_t *)values)[count - 1] = n.number;
			}
		} else if (form->type == SLUICE_ATTR_FLOATS) {
			f.bytes.size = rounddown(f.bytes.size, sizeof(float));
			if (values && count + f.bytes.size / sizeof(float) <= room)
				source_read(source, f.bytes, (float *)values + count);
			count += f.bytes.size / sizeof(float);
		} else if (count++ < room) {
			((const char **)values)[count - 1] = source_text(source, arena, f.bytes);
		}
	}
	return count;
}

static int parse_list(struct source *source, struct arena *arena, struct range message,
		      const struct attr_form *form, struct sluice_attr *attr)
{
	size_t count = walk_list(source, arena, message, form, NULL, 0);
	void *values = arena_alloc(arena, count ?: 1, sizeof(int64_t));

	if (!values)
		return -ENOMEM;
	attr->values = values;
	attr->count = min(count, walk_list(source, arena, message, form, values, count));
	/* Some writers leave out a value that is zero or empty. */
	if (form->single && !attr->count) {
		attr->count = 1;
		if (form->type == SLUICE_ATTR_STRINGS)
			*(const char **)values = "";
	}
	return source->err;
}

static int find_tensor(struct source *source, struct arena *arena, struct range message,
		       struct stored_tensor *tensor)
{
	struct field f;

	field_find(source, message, ATTR_TAG(t), &f);
	return stored_tensor_parse(source, arena, f.bytes, tensor);
}

static int parse_tensor(struct importer *im, struct arena *arena, struct range message,
			struct sluice_attr *attr)
{
	struct source *source = &im->source;
	struct stored_tensor *tensor = arena_new(arena, struct stored_tensor, 1);
	int err = tensor ? find_tensor(source, arena, message, tensor) : -ENOMEM;

	if (err)
		return err;
	/* Nothing has yet shown that another file holds this much, and an arena zeroes it all. */
	im->external_bytes += tensor->external ? tensor->raw.size : 0;
	if (im->external_bytes > 64 * MiB)
		return sluice_fail(-E2BIG, "the external data of attributes may not exceed 64 MiB");
	attr->tensor = &tensor->view;
	tensor->view.data = arena_alloc(arena, sluice_view_bytes(&tensor->view), 1);
	return tensor->view.data ? stored_tensor_read(source, tensor, tensor->view.data) : -ENOMEM;
}

static int parse_body(struct importer *im, struct onnx_node *node, const struct attr_ref *ref,
		      struct sluice_attr *attr)
{
	struct sluice_graph *body = NULL;
	struct field f;
	int err = import_descend(im) ?: sluice_graph_create_body(node->graph, &body);

	field_find(&im->source, ref->message, ATTR_TAG(g), &f);
	err = err ?: import_graph(im, ref->scope, f.bytes, body);
	im->depth--;
	attr->graph = body;
	return err;
}

int attr_parse(struct importer *im, struct onnx_node *node, const struct attr_ref *ref,
	       struct sluice_attr *attr)
{
	const struct attr_form *form;
	int err = find_form(&im->source, ref->message, &form);

	if (!err) {
		*attr = (struct sluice_attr){ ref->name, form->type, 1 };
		if (form->type == SLUICE_ATTR_GRAPH)
			return parse_body(im, node, ref, attr);
		if (form->type == SLUICE_ATTR_TENSOR)
			err = parse_tensor(im, &node->arena, ref->message, attr);
		else
			err = parse_list(&im->source, &node->arena, ref->message, form, attr);
	}
	return err ? fail_context(err, "attribute '%s' of %s", ref->name, node->op) : 0;
}

static int add_constant(struct importer *im, struct onnx_node *node, const char *name,
			struct range message)
{
	struct source *source = &im->source;
	const struct attr_form *form;
	struct stored_tensor tensor;
	struct sluice_attr attr;
	int err = find_form(source, message, &form);

	if (err)
		return err;
	if (form->type == SLUICE_ATTR_TENSOR)
		return find_tensor(source, &node->arena, message, &tensor) ?:
			       import_constant(im, node->graph, name, &tensor);
	if (form->type != SLUICE_ATTR_INTS && form->type != SLUICE_ATTR_FLOATS)
		return sluice_fail(-EOPNOTSUPP, "type string is not supported");
	err = parse_list(source, &node->arena, message, form, &attr);
	if (err)
		return err;
	tensor.view = sluice_view_of((void *)attr.values,
				     form->type == SLUICE_ATTR_INTS ? SLUICE_I64 : SLUICE_F32,
				     &(struct sluice_shape){ !form->single, { attr.count } });
	return sluice_graph_add_constant(node->graph, name, &tensor.view);
}

int import_constant_node(struct importer *im, struct onnx_node *node)
{
	int err;

	if (node->attrs.count != 1 || node->outputs.count != 1)
		return sluice_fail(-EINVAL, "Constant '%s' needs one attribute and one output",
				   node->name);
	err = add_constant(im, node, node->outputs.at[0], node->attrs.at[0].message);
	return err ? fail_context(err, "constant '%s'", node->outputs.at[0]) : 0;
}
