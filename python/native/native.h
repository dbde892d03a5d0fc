/* The extension module tally._native: the part of the Python package that calls the library. It keeps to
 * Python's stable ABI, so that one wheel serves every release from 3.9. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <tally.h>

/* Py_RETURN_NONE in the headers of Python 3.12 adds no reference, which earlier releases need. */
static inline PyObject *none_new(void)
{
    Py_IncRef(Py_None);
    return Py_None;
}

/* Whether `result` is a success. If not, it raises tally.Error with the thread's last failure. */
bool succeeded(int result);

/* An attribute of one of the package's modules, or NULL with an exception. */
PyObject *attribute_import(const char *module, const char *name);

/* Initializes the library unless it is ready. Other code in the process may have shut it down. */
bool library_ensure(void);

/* Frees an instance of a type that was made from a spec. */
void instance_free(PyObject *self);

/* Each returns a new reference, or NULL with an exception. */
PyObject *region_type_create(void);
PyObject *event_set_type_create(void);
PyObject *event_facts(PyObject *module, PyObject *arguments);
