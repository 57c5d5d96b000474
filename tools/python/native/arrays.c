// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Between views and NumPy arrays. Other tensors become arrays first, through DLPack. */
#include "native.h"

#include <dlpack/dlpack.h>

#include <sluice/tensor.h>

/* bf16 gets its number when ml_dtypes, which is slow to import, registers it with NumPy. */
static int numpy_types[SLUICE_DTYPE_END] = {
	[SLUICE_F16] = NPY_FLOAT16, [SLUICE_F32] = NPY_FLOAT32, [SLUICE_F64] = NPY_FLOAT64,
	[SLUICE_I8] = NPY_INT8,	    [SLUICE_I16] = NPY_INT16,	[SLUICE_I32] = NPY_INT32,
	[SLUICE_I64] = NPY_INT64,   [SLUICE_U8] = NPY_UINT8,	[SLUICE_U16] = NPY_UINT16,
	[SLUICE_U32] = NPY_UINT32,  [SLUICE_U64] = NPY_UINT64,	[SLUICE_BOOL] = NPY_BOOL,
	[SLUICE_BF16] = NPY_NOTYPE,
};

static bool find_bf16(void)
{
	owned PyObject *module = NULL, *scalar = NULL, *descr = NULL;

	if (numpy_types[SLUICE_BF16] != NPY_NOTYPE)
		return true;
	module = PyImport_ImportModule("ml_dtypes");
	scalar = module ? PyObject_GetAttrString(module, "bfloat16") : NULL;
	if (!scalar || !PyArray_DescrConverter(scalar, (PyArray_Descr **)&descr))
		return false;
	numpy_types[SLUICE_BF16] = ((PyArray_Descr *)descr)->type_num;
	return true;
}

static PyArray_Descr *descr_of(enum sluice_dtype dtype)
{
	if (dtype == SLUICE_BF16 && !find_bf16())
		return NULL;
	return PyArray_DescrFromType(numpy_types[dtype]);
}

static enum sluice_dtype dtype_of(PyArrayObject *array)
{
	int type = PyArray_TYPE(array);

	/* C has two names for each integer type of 64 bits. */
	if (type == NPY_LONGLONG || type == NPY_ULONGLONG)
		return type == NPY_LONGLONG ? SLUICE_I64 : SLUICE_U64;
	if (PyTypeNum_ISUSERDEF(type) && !find_bf16())
		PyErr_Clear();
	for (int dtype = 0; dtype < SLUICE_DTYPE_END; dtype++) {
		if (numpy_types[dtype] == type && sluice_dtype_size(dtype))
			return dtype;
	}
	return SLUICE_NO_DTYPE;
}

PyObject *shape_tuple(const struct sluice_shape *shape)
{
	return shape->rank < 0 ? Py_NewRef(Py_None) :
				 PyArray_IntTupleFromIntp(shape->rank, shape->dim);
}

PyObject *array_over(const struct sluice_view *view, PyObject *owner)
{
	PyArray_Descr *descr = descr_of(view->dtype);
	npy_intp strides[SLUICE_MAX_RANK];
	PyObject *array;

	if (!descr)
		return NULL;
	for (int a = 0; a < view->shape.rank; a++)
		strides[a] = view->stride[a] * sluice_dtype_size(view->dtype);
	array = PyArray_NewFromDescr(&PyArray_Type, descr, view->shape.rank, view->shape.dim,
				     strides, view->data, NPY_ARRAY_WRITEABLE, NULL);
	if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(owner)))
		Py_CLEAR(array);
	return array;
}

/* Unlike numpy.from_dlpack(), this takes bf16. The capsule stays the tensor's owner. */
static PyObject *array_from_dlpack(PyObject *value, const struct sluice_port *port)
{
	owned PyObject *capsule = PyObject_CallMethod(value, "__dlpack__", NULL);
	DLManagedTensor *managed = capsule ? PyCapsule_GetPointer(capsule, "dltensor") : NULL;
	DLManagedTensor borrowed = {};
	struct sluice_tensor tensor;
	PyObject *array;
	int err;

	if (!managed)
		return NULL;
	borrowed.dl_tensor = managed->dl_tensor;
	err = sluice_tensor_from_dlpack(&borrowed, &tensor);
	if (err)
		return raise_error(sluice_fail(err, "input '%s': %s", port->name, sluice_error()));
	array = array_over(&tensor.view, capsule);
	sluice_tensor_release(&tensor);
	return array;
}

/*
 * Lists and Python's numbers have no element type, and take the port's. What only a guess would
 * convert, such as 1.7 to an integer, keeps a type of its own and is refused for that.
 */
static PyObject *typed_array(PyObject *value, enum sluice_dtype dtype)
{
	owned PyObject *as_is = PyArray_FromAny(value, NULL, 0, 0, 0, NULL);
	PyArrayObject *array = (PyArrayObject *)as_is;
	PyArray_Descr *descr;

	if (!array)
		return NULL;
	if (PyArray_SIZE(array) && !PyArray_ISINTEGER(array) && !PyArray_ISBOOL(array) &&
	    !(PyArray_ISFLOAT(array) && sluice_dtype_kind(dtype) == 'f'))
		return Py_NewRef(as_is);
	descr = descr_of(dtype);
	return descr ? PyArray_FromAny(value, descr, 0, 0, 0, NULL) : NULL;
}

static PyObject *any_array(PyObject *value, const struct sluice_port *port)
{
	bool is_untyped = PyList_Check(value) || PyTuple_Check(value) || PyLong_Check(value) ||
			  PyFloat_CheckExact(value);

	if (PyArray_Check(value))
		return Py_NewRef(value);
	if (PyObject_HasAttrString(value, "__dlpack__"))
		return array_from_dlpack(value, port);
	if (is_untyped && port->dtype)
		return typed_array(value, port->dtype);
	return PyArray_FromAny(value, NULL, 0, 0, 0, NULL);
}

static PyObject *refuse_type(PyArrayObject *array, const struct sluice_port *port)
{
	owned PyObject *name = PyObject_Str((PyObject *)PyArray_DESCR(array));
	const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;

	if (!text)
		return NULL;
	return raise_error(sluice_fail(-EINVAL, "input '%s' holds %s, and the model takes %s",
				       port->name, text, sluice_port_text(port).s));
}

PyObject *array_from(PyObject *value, const struct sluice_port *port, struct sluice_view *view)
{
	owned PyObject *given = any_array(value, port);
	PyArrayObject *array = (PyArrayObject *)given;
	struct sluice_shape shape;
	enum sluice_dtype dtype;
	PyObject *dense;

	if (!array)
		return NULL;
	dtype = dtype_of(array);
	if (!dtype)
		return refuse_type(array, port);
	shape.rank = PyArray_NDIM(array);
	if (shape.rank > SLUICE_MAX_RANK)
		return raise_error(sluice_fail(-EINVAL, "input '%s' has %d axes; the most is %d",
					       port->name, shape.rank, SLUICE_MAX_RANK));
	for (int a = 0; a < SLUICE_MAX_RANK; a++)
		shape.dim[a] = a < shape.rank ? PyArray_DIM(array, a) : 0;
	dense = PyArray_ISCARRAY_RO(array) ?
			Py_NewRef(given) :
			PyArray_FromArray(array, descr_of(dtype), NPY_ARRAY_CARRAY_RO);
	if (dense)
		*view = sluice_view_of(PyArray_DATA((PyArrayObject *)dense), dtype, &shape);
	return dense;
}
