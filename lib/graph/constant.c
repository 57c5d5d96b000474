// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Opening and reading the sources of constants. */
#include <fcntl.h>
#include <search.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "graph/constant.h"

/* Some models have a file for each tensor, and more of them than a process may hold open. */
#define MOST_KEPT_OPEN 16

/* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK)

int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

XXH128_hash_t hash_type(XXH128_hash_t hash, const struct sluice_view *view)
{
	int64_t words[1 + SLUICE_MAX_RANK] = { view->dtype };

	memcpy(words + 1, view->shape.dim, view->shape.rank * sizeof(*words));
	return hash_more(hash, words, (1 + view->shape.rank) * sizeof(*words));
}

static XXH128_hash_t version_of(const struct stat *st)
{
	uint64_t words[] = { st->st_dev, st->st_ino, st->st_size, st->st_mtim.tv_sec,
			     st->st_mtim.tv_nsec };

	return XXH3_128bits(words, sizeof(words));
}

static int describe_file(struct source_file *file, struct arena *arena, const char *path)
{
	autofree char *real_path = realpath(path, NULL);
	struct stat st;

	if (!real_path || fstat(file->fd, &st))
		return fail_errno("%s", path);
	if (!S_ISREG(st.st_mode))
		return sluice_fail(-EINVAL, "%s: not a regular file", path);
	file->path = arena_strdup(arena, path);
	file->real_path = arena_strdup(arena, real_path);
	file->bytes = st.st_size;
	file->version = version_of(&st);
	return file->path && file->real_path ? 0 : -ENOMEM;
}

int source_files_open(struct source_files *files, struct arena *arena, const char *path,
		      const struct source_file **result)
{
	struct source_file **found = tfind(&path, &files->by_path, compare_names), *file;
	int err;

	*result = found ? *found : NULL;
	if (found)
		return 0;
	*result = file = arena_new(arena, struct source_file, 1);
	if (!file)
		return -ENOMEM;
	file->fd = open(path, OPEN_FLAGS);
	if (file->fd < 0)
		return fail_errno("%s", path);
	err = describe_file(file, arena, path);
	if (!err && !tsearch(file, &files->by_path, compare_names))
		err = fail_nomem();
	if (err || files->open++ >= MOST_KEPT_OPEN) {
		close(file->fd);
		file->fd = -1;
	}
	return err;
}

static void close_file(void *file)
{
	if (((struct source_file *)file)->fd >= 0)
		close(((struct source_file *)file)->fd);
}

void source_files_close(struct source_files *files)
{
	tdestroy(files->by_path, close_file);
}

struct constant_reader constant_open(const struct constant *constant)
{
	const struct source_file *file = constant->file;
	struct constant_reader reader = { constant, file ? file->fd : -1 };

	if (file && reader.fd < 0) {
		reader.fd = open(file->real_path, OPEN_FLAGS);
		if (reader.fd < 0)
			reader.err = fail_errno("%s", file->path);
	}
	return reader;
}

static int fail_changed(const struct source_file *file)
{
	return sluice_fail(-ESTALE,
			   "%s was truncated or changed while in use; load the model again",
			   file->path);
}

void constant_read(struct constant_reader *reader, void *to, uint64_t offset, uint64_t bytes)
{
	const struct constant *constant = reader->constant;

	if (bytes && !constant->file) {
		memcpy(to, (const char *)constant->view.data + offset, bytes);
		return;
	}
	for (uint64_t done = 0; done < bytes && !reader->err;) {
		ssize_t n = pread(reader->fd, (char *)to + done, bytes - done,
				  (off_t)(constant->offset + offset + done));

		if (n > 0)
			done += n;
		else if (!n)
			reader->err = fail_changed(constant->file);
		else if (errno != EINTR)
			reader->err = fail_errno("%s", constant->file->path);
	}
}

int constant_close(struct constant_reader *reader)
{
	const struct source_file *file = reader->constant->file;
	struct stat st;

	if (file && !reader->err &&
	    (fstat(reader->fd, &st) || !XXH128_isEqual(version_of(&st), file->version)))
		reader->err = fail_changed(file);
	if (file && reader->fd != file->fd)
		close(reader->fd);
	return reader->err;
}

int constant_copy(const struct constant *constant, void *to, uint64_t offset, uint64_t bytes)
{
	struct constant_reader reader = constant_open(constant);

	constant_read(&reader, to, offset, bytes);
	return constant_close(&reader);
}

bool constant_map(const struct constant *constant, uint64_t offset, uint64_t bytes,
		  struct constant_window *window)
{
	struct constant_reader reader = constant_open(constant);
	uint64_t start = constant->offset + offset, lead = start % getpagesize();
	char *map =
		mmap(NULL, lead + bytes, PROT_READ, MAP_SHARED, reader.fd, (off_t)(start - lead));

	constant_close(&reader);
	if (map != MAP_FAILED)
		*window = (struct constant_window){ constant, map + lead, bytes };
	return map != MAP_FAILED;
}

void constant_unmap(const struct constant_window *window)
{
	uint64_t lead = (uintptr_t)window->data % getpagesize();

	if (window->constant)
		munmap((void *)(window->data - lead), lead + window->bytes);
}
