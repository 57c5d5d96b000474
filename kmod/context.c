// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Creating a context: the user's arrays are copied once, and only the copy is checked. */
#include "launch.h"

static void sluice_context_free(struct sluice_object *object)
{
	kvfree(container_of(object, struct sluice_context, object));
}

const struct sluice_object_type sluice_context_type = {
	.free = sluice_context_free,
};

static int sluice_context_fill(struct sdma_context *core, struct sluice_context_args *args)
{
	void *scratch;
	int err;

	if (copy_from_user(core->descs, u64_to_user_ptr(args->descs),
			   array_size(core->nr_descs, sizeof(*core->descs))) ||
	    copy_from_user(core->edges, u64_to_user_ptr(args->edges),
			   array_size(core->nr_edges, sizeof(*core->edges))))
		return -EFAULT;
	scratch = kvmalloc(sdma_scratch_size(core->nr_descs), SLUICE_GFP);
	if (!scratch)
		return -ENOMEM;
	err = sdma_context_check(core, scratch, &args->refusal);
	kvfree(scratch);
	return err;
}

int sluice_context_create(struct sluice_call *call)
{
	struct sluice_context_args *args = &call->args.context;
	struct sluice_context *context;
	size_t size;
	int err;

	args->refusal = (struct sluice_refusal){};
	if (args->flags)
		return sdma_refuse(&args->refusal, SLUICE_REASON_RESERVED, 0, 0);
	err = sdma_context_size(args->nr_descs, args->nr_edges, &size, &args->refusal);
	if (err)
		return err;
	context = kvzalloc(sizeof(*context) + size, SLUICE_GFP);
	if (!context)
		return -ENOMEM;
	sdma_context_init(&context->core, args->nr_descs, args->nr_edges, context->storage);
	err = sluice_context_fill(&context->core, args);
	if (err) {
		kvfree(context);
		return err;
	}
	sluice_object_init(&context->object, call->client, &sluice_context_type);
	return sluice_handle_reserve(call, &context->object, &args->handle);
}
