// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A session's variables. */
#include <search.h>

#include "exec/session.h"

struct variable *variable_find(struct sluice_session *session, const char *name)
{
	struct variable **found = tfind(&name, &session->variables, compare_names);

	return found ? *found : NULL;
}

int variable_check(const struct variable *variable, const struct sluice_view *use)
{
	if (variable->view.dtype == use->dtype &&
	    sluice_shape_equal(&variable->view.shape, &use->shape))
		return 0;
	return sluice_fail(-EINVAL, "variable '%s' is %s %s, not %s %s", variable->name,
			   sluice_dtype_name(variable->view.dtype),
			   sluice_shape_text(&variable->view.shape).s,
			   sluice_dtype_name(use->dtype), sluice_shape_text(&use->shape).s);
}

static struct variable *lookup(struct sluice_session *session, const char *name)
{
	struct variable *variable;

	pthread_mutex_lock(&session->lock);
	variable = variable_find(session, name);
	pthread_mutex_unlock(&session->lock);
	return variable;
}

/* Yields @new, or the one that another thread added first; or NULL. */
static struct variable *insert(struct sluice_session *session, struct variable *new)
{
	const struct sluice_platform *platform = &session->runtime->target.platform;
	struct variable **found, *variable;

	pthread_mutex_lock(&session->lock);
	found = tsearch(new, &session->variables, compare_names);
	variable = found ? *found : NULL;
	if (variable == new) {
		session->is_stale = true;
		session->padded_bytes += padded_bytes(platform, sluice_view_bytes(&new->view));
		session->variable_bytes += span_bytes(platform, sluice_view_bytes(&new->view));
	}
	pthread_mutex_unlock(&session->lock);
	return variable;
}

static int create(struct sluice_session *session, const char *name, const struct sluice_view *type,
		  struct variable **result)
{
	struct variable *new = malloc(sizeof(*new) + strlen(name) + 1);
	uint64_t bytes = sluice_view_bytes(type);
	int err;

	if (!new)
		return fail_nomem();
	new->name = memcpy(new + 1, name, strlen(name) + 1);
	new->view = sluice_view_of(NULL, type->dtype, &type->shape);
	err = session_alloc(session, padded_bytes(&session->runtime->target.platform, bytes),
			    &new->view.data);
	if (!err && bytes)
		memset(new->view.data, 0, bytes);
	*result = err ? NULL : insert(session, new);
	if (*result == new)
		return 0;
	session_free(session, new->view.data);
	free(new);
	return err || *result ? err : fail_nomem();
}

int variable_get(struct sluice_session *session, const char *name, const struct sluice_view *type,
		 struct sluice_view *view)
{
	struct variable *variable = lookup(session, name);
	int err = variable ? 0 : create(session, name, type, &variable);

	if (err)
		return fail_context(err, "variable '%s'", name);
	*view = variable->view;
	return variable_check(variable, type);
}

void variables_destroy(struct sluice_session *session)
{
	while (session->variables) {
		struct variable *variable = *(struct variable **)session->variables;

		tdelete(variable, &session->variables, compare_names);
		session_free(session, variable->view.data);
		free(variable);
	}
}

int sluice_session_assign(struct sluice_session *session, const char *name,
			  const struct sluice_view *value)
{
	struct sluice_view view;
	int err = tensor_check(value->dtype, &value->shape);

	if (!err && sluice_view_bytes(value) && (!value->data || !sluice_view_is_dense(value)))
		err = sluice_fail(-EINVAL, "variable '%s' needs dense data", name);
	if (err)
		return err;
	pthread_rwlock_wrlock(&session->values_lock);
	err = variable_get(session, name, value, &view);
	if (!err)
		err = copier_copy(&session->copier, view.data, value->data,
				  sluice_view_bytes(value));
	pthread_rwlock_unlock(&session->values_lock);
	return err;
}

int sluice_session_read(struct sluice_session *session, const char *name, struct sluice_view *value)
{
	const struct variable *variable = lookup(session, name);
	const struct sluice_view *held = variable ? &variable->view : NULL;
	int err = 0;

	if (!held)
		return sluice_fail(-ENOENT, "the session has no variable '%s'", name);
	if (value->data && (value->dtype != held->dtype || sluice_shape_check(&value->shape) ||
			    sluice_view_bytes(value) < sluice_view_bytes(held)))
		return variable_check(variable, value);
	if (value->data) {
		pthread_rwlock_rdlock(&session->values_lock);
		err = copier_copy(&session->copier, value->data, held->data,
				  sluice_view_bytes(held));
		pthread_rwlock_unlock(&session->values_lock);
	}
	*value = sluice_view_of(value->data, held->dtype, &held->shape);
	return err;
}
