// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A nanopb stream over a small window on a file, and walks over its fields. */
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "onnx/wire.h"

#define WINDOW_BYTES (8 * KiB)

int source_note(struct source *source, int err)
{
	source->err = source->err ?: err;
	return source->err;
}

int source_open_bytes(struct source *source, const void *bytes, size_t size, const char *folder)
{
	*source = (struct source){ .fd = -1, .size = size, .window = bytes, .cached.size = size };
	source->folder = folder ? strdup(folder) : NULL;
	if (folder && !source->folder)
		return fail_nomem();
	return size ? 0 : sluice_fail(-EINVAL, "it is empty");
}

int source_open(struct source *source, const char *path, const char *what)
{
	autofree char *copy = strdup(path);
	struct stat st;

	/* Opening a pipe must not wait for its writer. */
	*source = (struct source){ .path = path };
	source->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (source->fd < 0 || fstat(source->fd, &st))
		return fail_errno("cannot open the %s", what);
	if (S_ISDIR(st.st_mode))
		return sluice_fail(-EISDIR, "it is a folder; name the %s file in it", what);
	if (!S_ISREG(st.st_mode))
		return sluice_fail(-EINVAL, "it is not a regular file; save the %s to one", what);
	if (!st.st_size)
		return sluice_fail(-EINVAL, "the file is empty");
	source->size = st.st_size;
	source->window = source->buffer = malloc(WINDOW_BYTES);
	source->folder = copy ? strdup(dirname(copy)) : NULL;
	return source->buffer && source->folder ? 0 : fail_nomem();
}

void source_close(struct source *source)
{
	if (source->fd >= 0)
		close(source->fd);
	free(source->buffer);
	free(source->folder);
}

static int read_file(struct source *source, struct range range, char *to)
{
	for (uint64_t done = 0; done < range.size;) {
		ssize_t n = pread(source->fd, to + done, range.size - done, range.offset + done);

		if (n < 0 && errno != EINTR)
			return source_note(source, fail_errno("cannot read the file"));
		if (!n)
			return source_note(source,
					   sluice_fail(-EIO, "the file shrank while it was read"));
		done += max(n, 0);
	}
	return 0;
}

int source_read(struct source *source, struct range range, void *to)
{
	struct range *cached = &source->cached;

	if (source->err || !range.size)
		return source->err;
	source->bytes_read += range.size;
	if (range.offset < cached->offset ||
	    range.offset + range.size > cached->offset + cached->size) {
		if (range.size > WINDOW_BYTES / 2)
			return read_file(source, range, to);
		/* Keep some of what came before: a message is often walked twice. */
		cached->offset = range.offset - min(range.offset, WINDOW_BYTES / 4);
		cached->size = min(WINDOW_BYTES, source->size - cached->offset);
		if (read_file(source, *cached, source->buffer)) {
			cached->size = 0;
			return source->err;
		}
	}
	memcpy(to, source->window + (range.offset - cached->offset), range.size);
	return 0;
}

const char *source_text(struct source *source, struct arena *arena, struct range range)
{
	char *text = source->err ? NULL : arena_alloc(arena, range.size + 1, 1);

	if (!text)
		source_note(source, -ENOMEM);
	return text && !source_read(source, range, text) ? text : "";
}

static const struct {
	size_t offset;
	const char *magic, *meaning;
} other_formats[] = {
	{ 0, "version https://git-lfs", "a git-lfs pointer; 'git lfs pull' fetches the real file" },
	{ 0, "<", "a web page; download the raw file instead" },
	{ 0, "\xef\xbb\xbf<", "a web page; download the raw file instead" },
	{ 0, "\n<", "a web page; download the raw file instead" },
	{ 8, "{\"", "a safetensors file, which holds weights but no graph; export it to ONNX" },
	{ 0, "{", "JSON text" },
	{ 0, "PK\3\4", "a zip archive, such as a PyTorch or .npz file; unpack or export it" },
	{ 0, "\x80\2", "a Python pickle, such as a PyTorch checkpoint; export it to ONNX" },
	{ 0, "\x1f\x8b", "compressed by gzip; unpack it" },
	{ 0, "\x93NUMPY", "a NumPy array" },
	{ 0, "\x89HDF", "an HDF5 file, such as a Keras model; export it to ONNX" },
	{ 0, "\x89PNG", "a PNG image" },
	{ 0, "\xff\xd8\xff", "a JPEG image" },
	{ 0, "GGUF", "a GGUF file" },
	{ 4, "TFL3", "a TensorFlow Lite model; convert it to ONNX" },
	{ 4, "ORTM", "in ONNX Runtime's own format; use the .onnx file that it was made from" },
};

void source_explain(struct source *source, const char *what)
{
	char head[32] = {};

	source->err = 0;
	source_read(source, (struct range){ 0, min(source->size, sizeof(head) - 1) }, head);
	for (size_t i = 0; i < ARRAY_SIZE(other_formats); i++) {
		const char *magic = other_formats[i].magic;

		if (!strncmp(head + other_formats[i].offset, magic, strlen(magic))) {
			sluice_set_error("not an ONNX %s: it is %s", what,
					 other_formats[i].meaning);
			return;
		}
	}
}

static uint64_t position(const struct field *f)
{
	return f->end - f->stream.bytes_left;
}

static bool stream_read(pb_istream_t *stream, pb_byte_t *to, size_t count)
{
	struct field *f = container_of(stream, struct field, stream);

	return !source_read(f->source, (struct range){ position(f), count }, to);
}

struct field field_start(struct source *source, struct range message)
{
	return (struct field){
		.stream = { .callback = stream_read, .bytes_left = message.size },
		.source = source,
		.end = message.offset + message.size,
	};
}

static bool damaged(struct field *f, uint64_t missing)
{
	struct source *source = f->source;

	if (source->err)
		return false;
	if (missing && f->end == source->size)
		sluice_set_error("the file is truncated: it has %" PRIu64
				 " bytes, and needs at least %" PRIu64 " more",
				 source->size, missing);
	else
		sluice_set_error("the file is damaged, or not ONNX: bad encoding at byte %" PRIu64,
				 position(f));
	source->err = -EINVAL;
	return false;
}

/* Nearly every key, length and number is one byte, which is not worth nanopb's callbacks. */
static inline bool read_varint(struct field *f, uint64_t *number)
{
	struct source *source = f->source;
	uint64_t at = position(f) - source->cached.offset;

	if (at >= source->cached.size || source->window[at] & 0x80)
		return pb_decode_varint(&f->stream, number);
	*number = (uint8_t)source->window[at];
	f->stream.bytes_left--;
	source->bytes_read++;
	return true;
}

bool field_next_number(struct field *f)
{
	uint64_t number;

	if (!f->stream.bytes_left || f->source->err)
		return false;
	f->bytes.offset = position(f);
	if (!read_varint(f, &number))
		return damaged(f, !f->stream.bytes_left);
	f->bytes.size = position(f) - f->bytes.offset;
	f->number = number;
	return true;
}

bool field_next(struct field *f)
{
	uint64_t key, size;

	if (!f->stream.bytes_left || f->source->err)
		return false;
	if (!read_varint(f, &key) || !f->stream.bytes_left)
		return damaged(f, !f->stream.bytes_left);
	f->tag = key >> 3;
	if (!f->tag || key > UINT32_MAX)
		return damaged(f, 0);
	switch (key & 7) {
	case PB_WT_VARINT:
		return field_next_number(f);
	case PB_WT_32BIT:
		size = 4;
		break;
	case PB_WT_64BIT:
		size = 8;
		break;
	case PB_WT_STRING:
		if (!read_varint(f, &size))
			return damaged(f, !f->stream.bytes_left);
		break;
	default:
		return damaged(f, 0);
	}
	if (size > f->stream.bytes_left)
		return damaged(f, size - f->stream.bytes_left);
	f->number = 0;
	f->bytes = (struct range){ position(f), size };
	f->stream.bytes_left -= size;
	return true;
}

bool field_find(struct source *source, struct range message, uint32_t tag, struct field *found)
{
	*found = (struct field){};
	for_each_field(f, source, message) {
		if (f.tag == tag)
			*found = f;
	}
	return found->tag;
}

const char *field_text(struct source *source, struct arena *arena, struct range message,
		       uint32_t tag)
{
	struct field f;

	return field_find(source, message, tag, &f) ? source_text(source, arena, f.bytes) : "";
}
