#include "native.h"

#include <dlfcn.h>

/* Held for good, since a finalizer may make a call after Python has cleared the modules. */
static PyObject *error_type;

static PyObject *text_decode(const char *text)
{
    /* The library cuts long names short, perhaps inside a character. */
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

bool succeeded(int result)
{
    if (result >= 0)
        return true;
    struct tally_failure failure = {.size = sizeof failure};
    tally_last_failure(&failure);
    PyObject *const error = PyObject_CallFunction(
        error_type, "NsNNi", text_decode(failure.sentence), tally_failure_kind_name(failure.kind),
        text_decode(failure.cause), text_decode(failure.remedy), failure.code);
    if (error)
        PyErr_SetObject(error_type, error);
    Py_XDECREF(error);
    return false;
}

PyObject *attribute_import(const char *module, const char *name)
{
    PyObject *const imported = PyImport_ImportModule(module);
    PyObject *const attribute = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return attribute;
}

bool library_ensure(void)
{
    return PAPI_is_initialized() != PAPI_NOT_INITED || succeeded(PAPI_library_init(PAPI_VER_CURRENT));
}

void instance_free(PyObject *self)
{
    PyTypeObject *const type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

/* A PAPI that was preloaded would get the PAPI_* calls, and Tally the rest. */
static bool library_is_whole(void)
{
    Dl_info papi, tally;
    if (!dladdr(PAPI_start, &papi) || !dladdr(tally_read, &tally) || papi.dli_fbase == tally.dli_fbase)
        return true;
    PyErr_Format(PyExc_ImportError, "%s would take the calls that are meant for %s", papi.dli_fname,
                 tally.dli_fname);
    return false;
}

static bool type_add(PyObject *module, const char *name, PyObject *type)
{
    const bool added = type && PyObject_SetAttrString(module, name, type) == 0;
    Py_XDECREF(type);
    return added;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {{"facts", event_facts, METH_VARARGS, NULL}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tally._native", .m_size = -1,
                                     .m_methods = functions};
    if (!library_is_whole() || !(error_type = attribute_import("tally._errors", "Error")))
        return NULL;
    PyObject *const module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "version", TALLY_VERSION) == 0 &&
        type_add(module, "region", region_type_create()) &&
        type_add(module, "EventSet", event_set_type_create()))
        return module;
    Py_XDECREF(module);
    return NULL;
}
