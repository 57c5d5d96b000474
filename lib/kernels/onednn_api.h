/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The differences between oneDNN 2 and 3, for onednn.c alone. */
#ifndef KERNELS_ONEDNN_API_H
#define KERNELS_ONEDNN_API_H

#include <stdbool.h>

#include <dnnl.h>
#include <dnnl_debug.h>

#if DNNL_VERSION_MAJOR >= 3

typedef const_dnnl_memory_desc_t const_md_t;

static inline void md_cleanup(dnnl_memory_desc_t *md)
{
	dnnl_memory_desc_destroy(*md);
}

#define SCOPED_MD(name) dnnl_memory_desc_t name __attribute__((cleanup(md_cleanup))) = NULL
#define MD(name) (name)
#define md_by_tag dnnl_memory_desc_create_with_tag
#define md_by_strides dnnl_memory_desc_create_with_strides

#else

typedef const dnnl_memory_desc_t *const_md_t;

#define SCOPED_MD(name) dnnl_memory_desc_t name
#define MD(name) (&(name))
#define md_by_tag dnnl_memory_desc_init_by_tag
#define md_by_strides dnnl_memory_desc_init_by_strides

#endif

struct convolution_args {
	const_md_t in, weights, bias, out;
	dnnl_dims_t strides, gaps, before, after;
};

/* The first implementation, in oneDNN's order of preference, that @accept likes. */
static inline dnnl_status_t find_convolution(dnnl_primitive_desc_t *desc, dnnl_engine_t engine,
					     const struct convolution_args *a,
					     const_dnnl_primitive_attr_t attr,
					     bool (*accept)(const_dnnl_primitive_desc_t desc))
{
#if DNNL_VERSION_MAJOR >= 3
	dnnl_status_t status = dnnl_convolution_forward_primitive_desc_create(
		desc, engine, dnnl_forward_inference, dnnl_convolution_direct, a->in, a->weights,
		a->bias, a->out, a->strides, a->gaps, a->before, a->after, attr);

	while (!status && !accept(*desc))
		status = dnnl_primitive_desc_next_impl(*desc);
#else
	dnnl_primitive_desc_iterator_t each = NULL;
	dnnl_convolution_desc_t op;
	dnnl_status_t status = dnnl_dilated_convolution_forward_desc_init(
		&op, dnnl_forward_inference, dnnl_convolution_direct, a->in, a->weights, a->bias,
		a->out, a->strides, a->gaps, a->before, a->after);

	status = status ?: dnnl_primitive_desc_iterator_create(&each, &op, attr, engine, NULL);
	for (; !status; status = dnnl_primitive_desc_iterator_next(each)) {
		dnnl_primitive_desc_destroy(*desc);
		*desc = dnnl_primitive_desc_iterator_fetch(each);
		if (*desc && accept(*desc))
			break;
	}
	dnnl_primitive_desc_iterator_destroy(each);
#endif
	return status;
}

#endif
