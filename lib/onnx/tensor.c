// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Finding and reading a TensorProto's elements, wherever they are kept; and declared types. */
#include <ctype.h>
#include <stdio.h>

#include "onnx/tensor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are used as they are stored");

static int dtype_parse(int64_t number, enum sluice_dtype *dtype)
{
	static const char *const others[] = {
		[8] = "string",		 [14] = "complex64",	  [15] = "complex128",
		[17] = "float8e4m3fn",	 [18] = "float8e4m3fnuz", [19] = "float8e5m2",
		[20] = "float8e5m2fnuz", [21] = "uint4",	  [22] = "int4",
		[23] = "float4e2m1",	 [24] = "float8e8m0",	  [25] = "uint2",
		[26] = "int2",
	};

	if (number <= 0)
		return sluice_fail(-EINVAL, "it has no element type");
	if (number < SLUICE_DTYPE_END && sluice_dtype_size(number)) {
		*dtype = number;
		return 0;
	}
	if (number < ARRAY_SIZE(others))
		return sluice_fail(-EOPNOTSUPP, "type %s is not supported", others[number]);
	return sluice_fail(-EOPNOTSUPP, "type number %" PRId64 " is not supported", number);
}

static int add_axis(struct sluice_shape *shape, int64_t size)
{
	if (shape->rank == SLUICE_MAX_RANK)
		return sluice_fail(-EOPNOTSUPP, "a rank above %d is not supported",
				   SLUICE_MAX_RANK);
	shape->dim[shape->rank++] = size;
	return 0;
}

/* The field that lists elements of this type, where raw_data does not hold them. */
static uint32_t list_tag(enum sluice_dtype dtype)
{
	static const uint8_t tags[SLUICE_DTYPE_END] = {
		[SLUICE_F32] = onnx_TensorProto_float_data_tag,
		[SLUICE_F64] = onnx_TensorProto_double_data_tag,
		[SLUICE_I64] = onnx_TensorProto_int64_data_tag,
		[SLUICE_U32] = onnx_TensorProto_uint64_data_tag,
		[SLUICE_U64] = onnx_TensorProto_uint64_data_tag,
	};

	return tags[dtype] ?: onnx_TensorProto_int32_data_tag;
}

static bool lists_varints(enum sluice_dtype dtype)
{
	return dtype != SLUICE_F32 && dtype != SLUICE_F64;
}

static int wrong_size(const struct stored_tensor *t)
{
	return sluice_fail(-EINVAL, "its data is not the %" PRIu64 " bytes that %s %s takes",
			   sluice_view_bytes(&t->view), sluice_dtype_name(t->view.dtype),
			   sluice_shape_text(&t->view.shape).s);
}

/* By its spelling alone: a Hugging Face cache is made of links that lead out of the folder. */
static bool leaves_folder(const char *location)
{
	int64_t depth = 0;

	for (const char *p = location; *p && depth >= 0; p += strspn(p, "/")) {
		size_t length = strcspn(p, "/");

		if (length == 2 && !strncmp(p, "..", 2))
			depth--;
		else if (length > 1 || *p != '.')
			depth++;
		p += length;
	}
	return *location == '/' || depth < 0;
}

static int parse_count(const char *key, const char *text, uint64_t *count)
{
	char *end;

	*count = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || *count > INT64_MAX)
		return sluice_fail(-EINVAL, "its external data has the %s '%s'", key, text);
	return 0;
}

static int find_external(struct source *source, struct arena *arena, struct stored_tensor *t)
{
	const char *location = "";
	char *path;
	int err = 0;

	t->is_raw = true;
	t->raw = (struct range){ 0, sluice_view_bytes(&t->view) };
	for_each_field(f, source, t->message) {
		const char *key, *value;

		if (f.tag != onnx_TensorProto_external_data_tag)
			continue;
		key = field_text(source, arena, f.bytes, onnx_StringStringEntryProto_key_tag);
		value = field_text(source, arena, f.bytes, onnx_StringStringEntryProto_value_tag);
		if (!strcmp(key, "location"))
			location = value;
		else if (!strcmp(key, "offset"))
			err = parse_count(key, value, &t->raw.offset);
		else if (!strcmp(key, "length"))
			err = parse_count(key, value, &t->raw.size);
		if (source_note(source, err))
			break;
	}
	if (source->err)
		return source->err;
	if (!*location)
		return sluice_fail(-EINVAL, "its external data has no location");
	if (leaves_folder(location))
		return sluice_fail(-EINVAL, "its external data '%s' is outside the model's folder",
				   location);
	if (!source->folder)
		return sluice_fail(-EINVAL, "its data is in '%s', and no folder is given for that",
				   location);
	t->external = path = arena_alloc(arena, strlen(source->folder) + strlen(location) + 2, 1);
	if (!path)
		return -ENOMEM;
	sprintf(path, "%s/%s", source->folder, location);
	return 0;
}

/* Makes sure that the file is large enough for the elements, before anyone allocates for them. */
static int find_list(struct source *source, struct stored_tensor *t)
{
	enum sluice_dtype dtype = t->view.dtype;
	uint64_t bytes = 0;

	for_each_field(f, source, t->message) {
		if (f.tag != list_tag(dtype))
			continue;
		t->raw = f.bytes;
		bytes += f.bytes.size;
	}
	if (source->err)
		return source->err;
	if (lists_varints(dtype))
		return bytes < sluice_shape_count(&t->view.shape) ? wrong_size(t) : 0;
	t->is_raw = t->raw.size == bytes;
	return bytes != sluice_view_bytes(&t->view) ? wrong_size(t) : 0;
}

int stored_tensor_parse(struct source *source, struct arena *arena, struct range message,
			struct stored_tensor *t)
{
	struct sluice_shape shape = {};
	enum sluice_dtype dtype = SLUICE_NO_DTYPE;
	bool is_external = false;
	int64_t type = 0;
	int err = 0;

	*t = (struct stored_tensor){ .message = message, .name = "" };
	for_each_field(f, source, message) {
		switch (f.tag) {
		case onnx_TensorProto_name_tag:
			t->name = source_text(source, arena, f.bytes);
			break;
		case onnx_TensorProto_dims_tag:
			for_each_number(dim, source, f.bytes)
				err = err ?: add_axis(&shape, dim.number);
			break;
		case onnx_TensorProto_data_type_tag:
			type = f.number;
			break;
		case onnx_TensorProto_raw_data_tag:
			t->is_raw = f.bytes.size;
			t->raw = f.bytes;
			break;
		case onnx_TensorProto_data_location_tag:
			is_external = f.number == onnx_TensorProto_DataLocation_EXTERNAL;
			break;
		}
	}
	err = source->err ?: err;
	err = err ?: dtype_parse(type, &dtype) ?: sluice_shape_check(&shape);
	if (err)
		return err;
	t->view = sluice_view_of(NULL, dtype, &shape);
	if (is_external)
		err = find_external(source, arena, t);
	else if (!t->is_raw)
		err = find_list(source, t);
	if (!err && t->is_raw && t->raw.size != sluice_view_bytes(&t->view))
		return wrong_size(t);
	return err;
}

static int read_external(const struct stored_tensor *t, void *to)
{
	struct source file;
	int err = source_open(&file, t->external, "data");

	if (!err && t->raw.offset + t->raw.size > file.size)
		err = sluice_fail(-EINVAL, "the file is truncated");
	err = err ?: source_read(&file, t->raw, to);
	source_close(&file);
	return err ? fail_context(err, "%s", t->external) : 0;
}

static int read_list(struct source *source, const struct stored_tensor *t, char *to)
{
	uint64_t done = 0, bytes = sluice_view_bytes(&t->view);
	int size = sluice_dtype_size(t->view.dtype);

	for_each_field(f, source, t->message) {
		if (f.tag != list_tag(t->view.dtype))
			continue;
		if (!lists_varints(t->view.dtype)) {
			if (f.bytes.size > bytes - done)
				return wrong_size(t);
			source_read(source, f.bytes, to + done);
			done += f.bytes.size;
			continue;
		}
		for_each_number(element, source, f.bytes) {
			if (done == bytes)
				return wrong_size(t);
			if (t->view.dtype == SLUICE_BOOL)
				element.number = !!element.number;
			memcpy(to + done, &element.number, size);
			done += size;
		}
	}
	return source->err ?: done == bytes ? 0 : wrong_size(t);
}

int stored_tensor_read(struct source *source, const struct stored_tensor *t, void *to)
{
	if (t->external)
		return t->raw.size ? read_external(t, to) : 0;
	return t->is_raw ? source_read(source, t->raw, to) : read_list(source, t, to);
}

static int parse_shape(struct source *source, struct arena *arena, struct range message,
		       struct sluice_port *port)
{
	port->shape.rank = 0;
	for_each_field(f, source, message) {
		struct field size;
		const char *symbol;
		bool fixed;

		if (f.tag != onnx_TensorShapeProto_dim_tag)
			continue;
		fixed = field_find(source, f.bytes, onnx_TensorShapeProto_Dimension_dim_value_tag,
				   &size) &&
			size.number >= 0;
		symbol = field_text(source, arena, f.bytes,
				    onnx_TensorShapeProto_Dimension_dim_param_tag);
		if (source_note(source,
				add_axis(&port->shape, fixed ? size.number : SLUICE_UNKNOWN)))
			break;
		if (!fixed && *symbol && strcmp(symbol, "?"))
			port->dim_name[port->shape.rank - 1] = symbol;
	}
	return source->err;
}

int port_parse(struct source *source, struct arena *arena, struct range message,
	       struct sluice_port *port)
{
	static const char *const others[] = {
		[onnx_TypeProto_sequence_type_tag] = "sequences",
		[onnx_TypeProto_map_type_tag] = "maps",
		[onnx_TypeProto_sparse_tensor_type_tag] = "sparse tensors",
		[onnx_TypeProto_optional_type_tag] = "optionals",
	};
	struct range tensor = {};
	struct field type;

	*port = (struct sluice_port){ .shape.rank = SLUICE_UNKNOWN };
	field_find(source, message, onnx_ValueInfoProto_type_tag, &type);
	for_each_field(f, source, type.bytes) {
		if (f.tag < ARRAY_SIZE(others) && others[f.tag])
			return sluice_fail(-EOPNOTSUPP, "%s are not supported", others[f.tag]);
		if (f.tag == onnx_TypeProto_tensor_type_tag)
			tensor = f.bytes;
	}
	for_each_field(f, source, tensor) {
		if (f.tag == onnx_TypeProto_Tensor_elem_type_tag && f.number)
			source_note(source, dtype_parse(f.number, &port->dtype));
		else if (f.tag == onnx_TypeProto_Tensor_shape_tag)
			parse_shape(source, arena, f.bytes, port);
	}
	return source->err;
}
