// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Files that hold one TensorProto, as ONNX's test cases do. */
#include <pb_encode.h>

#include <sluice/onnx.h>

#include "onnx/tensor.h"

static int read_tensor(struct source *source, struct arena *arena, struct sluice_view *tensor,
		       char **name)
{
	autofree void *data = NULL;
	struct stored_tensor stored;
	int err = stored_tensor_parse(source, arena, (struct range){ 0, source->size }, &stored);

	if (err) {
		sluice_set_error("cannot read it as an ONNX tensor: %s", sluice_error());
		source_explain(source, "tensor");
		return err;
	}
	data = malloc(sluice_view_bytes(&stored.view) ?: 1);
	err = data ? stored_tensor_read(source, &stored, data) : fail_nomem();
	if (err)
		return err;
	if (name) {
		*name = strdup(stored.name);
		if (!*name)
			return fail_nomem();
	}
	*tensor = stored.view;
	swap(tensor->data, data);
	return 0;
}

int sluice_onnx_read_tensor(const char *path, struct sluice_view *tensor, char **name)
{
	struct arena arena = {};
	struct source source;
	int err = source_open(&source, path, "tensor");

	err = err ?: read_tensor(&source, &arena, tensor, name);
	source_close(&source);
	arena_release(&arena);
	return err ? fail_context(err, "%s", path) : 0;
}

static bool stream_write(pb_ostream_t *stream, const pb_byte_t *bytes, size_t count)
{
	return fwrite(bytes, 1, count, stream->state) == count;
}

static bool write_number(pb_ostream_t *stream, uint32_t tag, uint64_t number)
{
	return pb_encode_tag(stream, PB_WT_VARINT, tag) && pb_encode_varint(stream, number);
}

static bool write_bytes(pb_ostream_t *stream, uint32_t tag, const void *bytes, size_t size)
{
	return pb_encode_tag(stream, PB_WT_STRING, tag) && pb_encode_string(stream, bytes, size);
}

int sluice_onnx_write_tensor(FILE *file, const struct sluice_view *tensor, const char *name)
{
	pb_ostream_t stream = { .callback = stream_write, .state = file, .max_size = SIZE_MAX };
	int err = sluice_shape_check(&tensor->shape);
	bool ok = true;

	if (err)
		return err;
	if (!sluice_dtype_size(tensor->dtype) || !sluice_view_is_dense(tensor))
		return sluice_fail(-EINVAL, "only a dense tensor with a type can be written");
	for (int i = 0; i < tensor->shape.rank; i++)
		ok = ok && write_number(&stream, onnx_TensorProto_dims_tag, tensor->shape.dim[i]);
	ok = ok && write_number(&stream, onnx_TensorProto_data_type_tag, tensor->dtype) &&
	     (!name || write_bytes(&stream, onnx_TensorProto_name_tag, name, strlen(name))) &&
	     write_bytes(&stream, onnx_TensorProto_raw_data_tag, tensor->data,
			 sluice_view_bytes(tensor));
	return ok ? 0 : fail_errno("cannot write the tensor");
}
