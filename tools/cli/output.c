// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Writes beside the file, then renames. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/base.h"
#include "output.h"

/* Writes and closes @file, which is NULL if it could not be opened. */
static int write_to(FILE *file, const char *name, output_fn *fn, const void *user)
{
	int err = 0;

	if (!file)
		return fail_errno("%s", name);
	fn(file, user);
	if (fflush(file) || ferror(file))
		err = fail_errno("%s", name);
	if (fclose(file) && !err)
		err = fail_errno("%s", name);
	return err;
}

int output_write(const char *path, output_fn *fn, const void *user)
{
	autofree char *resolved = realpath(path, NULL);
	autofree char *partial = NULL;
	const char *target = resolved ?: path;
	struct stat st;
	bool exists = !stat(path, &st);
	FILE *file;
	int err;

	/* A pipe or a device cannot be replaced. */
	if (exists && !S_ISREG(st.st_mode))
		return write_to(fopen(path, "we"), path, fn, user);
	if (asprintf(&partial, "%s.%d.partial", target, getpid()) < 0) {
		partial = NULL;
		return fail_nomem();
	}
	file = fopen(partial, "wxe");
	if (!file)
		return fail_errno("%s", path);
	/* A private file stays private, where the file system has such a thing. */
	if (exists)
		fchmod(fileno(file), st.st_mode & ACCESSPERMS);
	err = write_to(file, path, fn, user);
	if (!err && rename(partial, target))
		err = fail_errno("%s", path);
	if (err)
		unlink(partial);
	return err;
}
