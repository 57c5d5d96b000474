// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Versions 1 to 3 of the format, in either byte order and either order of axes. */
#include <ctype.h>
#include <sys/stat.h>

#include "base/base.h"
#include "npy.h"

#define MAX_HEADER_BYTES 65535

struct header {
	struct sluice_view view;
	bool big_endian, fortran_order;
};

static int read_exactly(FILE *file, void *to, uint64_t bytes)
{
	if (fread(to, 1, bytes, file) == bytes)
		return 0;
	return ferror(file) ? fail_errno("cannot read it") :
			      sluice_fail(-EINVAL, "the file is truncated");
}

/* The header is a Python dict. Returns where @key's value begins, or "". */
static const char *find_value(const char *text, const char *key)
{
	const char *p = strstr(text, key);

	return p ? p + strlen(key) + strspn(p + strlen(key), "'\" \t:") : "";
}

static int parse_type(const char *text, struct header *h)
{
	const char *code = text + (*text && strchr("<>|=", *text));
	int length = (int)strcspn(code, "'\"");

	h->big_endian = *text == '>';
	for (enum sluice_dtype dtype = 1; dtype < SLUICE_DTYPE_END; dtype++) {
		if (length == 2 && npy_has_type(dtype) && code[0] == sluice_dtype_kind(dtype) &&
		    code[1] - '0' == sluice_dtype_size(dtype)) {
			h->view.dtype = dtype;
			return 0;
		}
	}
	return sluice_fail(-EOPNOTSUPP,
			   "NumPy type '%.*s' is not supported; save floats, integers or bools",
			   *text == '[' ? 6 : length, *text == '[' ? "record" : code);
}

static int parse_shape(const char *text, struct sluice_shape *shape)
{
	char *end;

	/* Python 2 wrote sizes as 3L. */
	for (text += strspn(text, "( "); isdigit((unsigned char)*text);
	     text = end + strspn(end, "L, ")) {
		if (shape->rank == SLUICE_MAX_RANK)
			return sluice_fail(-EOPNOTSUPP, "a rank above %d is not supported",
					   SLUICE_MAX_RANK);
		shape->dim[shape->rank++] = strtoll(text, &end, 10);
	}
	if (*text != ')')
		return sluice_fail(-EINVAL, "its header has no valid shape");
	return sluice_shape_check(shape);
}

static int read_header(FILE *file, struct header *h)
{
	autofree char *text = NULL;
	uint8_t version[2];
	uint32_t length = 0;
	const char *order;
	int err = read_exactly(file, version, sizeof(version));

	if (err)
		return err;
	if (version[0] < 1 || version[0] > 3)
		return sluice_fail(-EINVAL, ".npy version %d is not supported; 1 to 3 are",
				   version[0]);
	err = read_exactly(file, &length, version[0] == 1 ? 2 : 4);
	if (err)
		return err;
	if (length > MAX_HEADER_BYTES)
		return sluice_fail(-EINVAL, "its header is longer than %d bytes", MAX_HEADER_BYTES);
	text = calloc(length + 1, 1);
	err = text ? read_exactly(file, text, length) : fail_nomem();
	if (err)
		return err;
	order = find_value(text, "fortran_order");
	h->fortran_order = !strncmp(order, "True", 4);
	if (!h->fortran_order && strncmp(order, "False", 5))
		return sluice_fail(-EINVAL, "its header has no valid fortran_order");
	err = parse_type(find_value(text, "descr"), h);
	return err ?: parse_shape(find_value(text, "shape"), &h->view.shape);
}

static void swap_bytes(char *data, uint64_t bytes, int size)
{
	for (char *element = data; element < data + bytes; element += size) {
		for (int i = 0; i < size / 2; i++)
			swap(element[i], element[size - 1 - i]);
	}
}

/* @from has its first axis innermost. */
static void reverse_axes(const struct sluice_view *to, const char *from)
{
	int64_t index[SLUICE_MAX_RANK] = {}, at = 0, count = sluice_shape_count(&to->shape);
	int size = sluice_dtype_size(to->dtype);

	for (int64_t i = 0; i < count; i++) {
		memcpy((char *)to->data + at * size, from + i * size, size);
		for (int axis = 0; axis < to->shape.rank; axis++) {
			at += to->stride[axis];
			if (++index[axis] < to->shape.dim[axis])
				break;
			at -= index[axis] * to->stride[axis];
			index[axis] = 0;
		}
	}
}

int npy_read(FILE *file, struct sluice_view *tensor)
{
	autofree void *data = NULL;
	struct header h = {};
	uint64_t bytes;
	struct stat st;
	int err = read_header(file, &h);

	if (err)
		return err;
	h.view = sluice_view_of(NULL, h.view.dtype, &h.view.shape);
	bytes = sluice_view_bytes(&h.view);
	if (!fstat(fileno(file), &st) && S_ISREG(st.st_mode) && bytes > st.st_size - ftello(file))
		return sluice_fail(-EINVAL, "the file is truncated: %s %s takes %" PRIu64 " bytes",
				   sluice_dtype_name(h.view.dtype),
				   sluice_shape_text(&h.view.shape).s, bytes);
	data = malloc(bytes ?: 1);
	err = data ? read_exactly(file, data, bytes) : fail_nomem();
	if (err)
		return err;
	if (h.big_endian)
		swap_bytes(data, bytes, sluice_dtype_size(h.view.dtype));
	if (h.fortran_order) {
		h.view.data = malloc(bytes ?: 1);
		if (!h.view.data)
			return fail_nomem();
		reverse_axes(&h.view, data);
	} else {
		swap(h.view.data, data);
	}
	*tensor = h.view;
	return 0;
}

void npy_write(FILE *file, const struct sluice_view *tensor)
{
	/* The magic string, version and length come first, and the data is aligned to 64. */
	const int lead = 10, size = sluice_dtype_size(tensor->dtype);
	char text[320];
	int n, padded;

	n = sprintf(text, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
		    size == 1 ? '|' : '<', sluice_dtype_kind(tensor->dtype), size);
	for (int i = 0; i < tensor->shape.rank; i++)
		n += sprintf(text + n, "%" PRId64 ", ", tensor->shape.dim[i]);
	n += sprintf(text + n, "), }");
	padded = roundup(lead + n + 1, 64) - lead;
	fprintf(file, NPY_MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 0xff, padded >> 8, padded - 1,
		text);
	if (sluice_view_bytes(tensor))
		fwrite(tensor->data, 1, sluice_view_bytes(tensor), file);
}
