/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Errors, logging and sizes.
 *
 * A function that can fail returns 0 or a negative errno, and leaves a message for the calling
 * thread. The library never prints unasked, exits or aborts.
 */
#ifndef SLUICE_BASE_H
#define SLUICE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SLUICE_VERSION "0.1.0"

/* The longest error message, with its terminator. Longer ones are cut. */
#define SLUICE_ERROR_MAX 2048

/** sluice_error() - the message of this thread's last failure; valid until its next one. */
const char *sluice_error(void);

/**
 * sluice_set_error() - set this thread's message. The arguments may include sluice_error(), to
 * put context before a callee's message.
 */
void sluice_set_error(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/** sluice_fail() - set the message and yield @err: "return sluice_fail(-EINVAL, ...);". */
#define sluice_fail(err, ...) (sluice_set_error(__VA_ARGS__), (err))

enum sluice_log_level {
	SLUICE_LOG_WARNING,
	SLUICE_LOG_INFO,
	SLUICE_LOG_DEBUG,
};

typedef void sluice_log_fn(void *user, enum sluice_log_level level, const char *message);

/**
 * sluice_set_log() - send messages up to @level to @fn, or nowhere (the default) if it is NULL.
 * @fn may be called from any thread. Call this before other threads use the library.
 */
void sluice_set_log(sluice_log_fn *fn, void *user, enum sluice_log_level level);

/** sluice_log() - pass a message to the function given to sluice_set_log(). */
void sluice_log(enum sluice_log_level level, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/**
 * sluice_parse_size() - read "4096", "64M", "64MiB" or "1.5g" into @bytes. Suffixes are K, M, G,
 * T, P and E, in any case, with or without "B" or "iB"; all are powers of 1024.
 */
int sluice_parse_size(const char *text, uint64_t *bytes);

/* A short string, returned by value so that it can stand among printf's arguments. */
struct sluice_text {
	char s[192];
};

/**
 * sluice_size_text() - @bytes for people: "512 B", "24 MiB", "86.2 MiB". Whole MiB below 1 TiB are
 * never rounded ("1372 MiB"), so a size in pages can be given back as a limit.
 */
struct sluice_text sluice_size_text(uint64_t bytes);

#ifdef __cplusplus
}
#endif

#endif
