// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Exchanging tensors with other frameworks, without a copy. */
#include <dlpack/dlpack.h>

#include "base/base.h"
#include "tensor/order.h"
#include "tensor/tensor.h"

/* kDLBool, which headers have from DLPack 0.8 on. */
#define DL_BOOL 6

struct exported {
	DLManagedTensor managed;
	struct sluice_tensor tensor;
};

static DLDataType dlpack_type(enum sluice_dtype dtype)
{
	static const uint8_t codes[] = {
		['b'] = DL_BOOL, ['f'] = kDLFloat, ['i'] = kDLInt, ['u'] = kDLUInt
	};
	uint8_t code = dtype == SLUICE_BF16 ? kDLBfloat : codes[(int)sluice_dtype_kind(dtype)];

	return (DLDataType){ code, 8 * sluice_dtype_size(dtype), 1 };
}

static enum sluice_dtype dtype_of(DLDataType type)
{
	for (int dtype = 0; dtype < SLUICE_DTYPE_END; dtype++) {
		DLDataType ours = dlpack_type(dtype);

		if (ours.code == type.code && ours.bits == type.bits && type.lanes == 1)
			return dtype;
	}
	return SLUICE_NO_DTYPE;
}

static int view_of_dlpack(const DLTensor *dl, struct sluice_view *view)
{
	int err;

	*view = (struct sluice_view){ (char *)dl->data + dl->byte_offset, dtype_of(dl->dtype) };
	if (dl->device.device_type != kDLCPU)
		return sluice_fail(-EOPNOTSUPP, "it is on device type %d; copy it to the CPU first",
				   dl->device.device_type);
	if (!view->dtype)
		return sluice_fail(-EOPNOTSUPP,
				   "type code %d of %d bits and %d lanes is not supported",
				   dl->dtype.code, dl->dtype.bits, dl->dtype.lanes);
	if ((uintptr_t)view->data % sluice_dtype_size(view->dtype))
		return sluice_fail(-EINVAL, "its data is not aligned to its elements");
	view->shape.rank = dl->ndim;
	for (int a = 0; a < min(dl->ndim, SLUICE_MAX_RANK); a++) {
		view->shape.dim[a] = dl->shape[a];
		view->stride[a] = dl->strides ? dl->strides[a] : 0;
	}
	err = sluice_shape_check(&view->shape);
	if (!err && !dl->strides)
		view_set_order(view, ROW_MAJOR);
	return err;
}

static void release_imported(void *owner)
{
	DLManagedTensor *managed = owner;

	if (managed->deleter)
		managed->deleter(managed);
}

int sluice_tensor_from_dlpack(DLManagedTensor *managed, struct sluice_tensor *tensor)
{
	struct sluice_tensor made;
	int err = view_of_dlpack(&managed->dl_tensor, &made.view);

	err = err ?: tensor_adopt(&made, release_imported, managed);
	if (err)
		return fail_context(err, "a DLPack tensor");
	*tensor = made;
	return 0;
}

static void release_exported(DLManagedTensor *managed)
{
	struct exported *exported = managed->manager_ctx;

	sluice_tensor_release(&exported->tensor);
	free(exported);
}

int sluice_tensor_to_dlpack(const struct sluice_tensor *tensor, DLManagedTensor **managed)
{
	struct exported *exported;
	struct sluice_view *view;
	struct extent extent;
	int err = view_check(&tensor->view, &extent);

	if (err)
		return err;
	exported = malloc(sizeof(*exported));
	if (!exported)
		return fail_nomem();
	exported->tensor = sluice_tensor_share(tensor);
	view = &exported->tensor.view;
	exported->managed = (DLManagedTensor){
		.dl_tensor.data = view->data,
		.dl_tensor.device.device_type = kDLCPU,
		.dl_tensor.ndim = view->shape.rank,
		.dl_tensor.dtype = dlpack_type(view->dtype),
		.dl_tensor.shape = view->shape.dim,
		.dl_tensor.strides = view->stride,
		.manager_ctx = exported,
		.deleter = release_exported,
	};
	*managed = &exported->managed;
	return 0;
}
