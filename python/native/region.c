/* tally.region. It is in C because a `with` statement on a Python class would cost several times what the
 * library's two calls do. An instance holds only its name, so threads and recursive calls may share one. */
#include "native.h"

enum { SAFE_PLACES = 4093 }; /* a prime, which spreads aligned addresses */

struct region_object {
    PyObject base;
    PyObject *name; /* as bytes */
};

static PyObject *offset_key, *refuse_suspension, *decorate;

static const char *name_of(PyObject *self)
{
    return PyBytes_AsString(((struct region_object *)self)->name);
}

static PyObject *region_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"name", NULL};
    PyObject *text;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "U:region", names, &text))
        return NULL;
    PyObject *const name = PyUnicode_AsUTF8String(text);
    char *bytes;
    /* With no length to fill in, this refuses a name that holds a NUL. */
    const bool is_valid = name && PyBytes_AsStringAndSize(name, &bytes, NULL) == 0;
    struct region_object *const self = is_valid ? PyObject_New(struct region_object, type) : NULL;
    if (self)
        self->name = name;
    else
        Py_XDECREF(name);
    return (PyObject *)self;
}

static void region_free(PyObject *self)
{
    Py_DECREF(((struct region_object *)self)->name);
    instance_free(self);
}

static PyObject *region_start(PyObject *self, PyObject *Py_UNUSED(none))
{
    if (!succeeded(PAPI_hl_region_begin(name_of(self))))
        return NULL;
    Py_INCREF(self);
    return self;
}

static PyObject *region_stop(PyObject *self, PyObject *Py_UNUSED(arguments))
{
    if (!succeeded(PAPI_hl_region_end(name_of(self))))
        return NULL;
    return none_new();
}

/* False, with an exception, if the caller's block may yield or await. */
static bool block_runs_through(void)
{
    /* Asking Python costs more than the region, so the places that it has found safe are remembered. Each
     * holds its code, whose address could otherwise be reused. */
    static struct safe_place {
        PyObject *code;
        long offset;
    } places[SAFE_PLACES];

    PyFrameObject *const frame = PyEval_GetFrame();
    if (!frame)
        return true;
    PyObject *const number = PyObject_GetAttr((PyObject *)frame, offset_key);
    if (!number)
        return false;
    const struct safe_place here = {(PyObject *)PyFrame_GetCode(frame), PyLong_AsLong(number)};
    Py_DECREF(number);
    struct safe_place *const place = &places[((uintptr_t)here.code + here.offset) % SAFE_PLACES];
    if (place->code == here.code && place->offset == here.offset) {
        Py_DECREF(here.code);
        return true;
    }

    PyObject *const is_safe = PyObject_CallFunctionObjArgs(refuse_suspension, frame, NULL);
    PyObject *unwanted = here.code;
    if (is_safe == Py_True) {
        unwanted = place->code;
        *place = here;
    }
    Py_XDECREF(unwanted);
    Py_XDECREF(is_safe);
    return is_safe != NULL;
}

static PyObject *region_enter(PyObject *self, PyObject *Py_UNUSED(none))
{
    return block_runs_through() ? region_start(self, NULL) : NULL;
}

static PyObject *region_call(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"", NULL};
    PyObject *function;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:region", names, &function))
        return NULL;
    return PyObject_CallFunctionObjArgs(decorate, self, function, NULL);
}

static PyObject *region_name(PyObject *self, void *Py_UNUSED(closure))
{
    return PyUnicode_FromString(name_of(self));
}

static PyObject *region_repr(PyObject *self)
{
    PyObject *const name = region_name(self, NULL);
    PyObject *const text = name ? PyUnicode_FromFormat("tally.region(%R)", name) : NULL;
    Py_XDECREF(name);
    return text;
}

/* Dask and joblib send a decorated function to their workers by value, with its region. */
static PyObject *region_reduce(PyObject *self, PyObject *Py_UNUSED(none))
{
    return Py_BuildValue("O(s)", Py_TYPE(self), name_of(self));
}

PyObject *region_type_create(void)
{
    static PyMethodDef methods[] = {
        {"__enter__", region_enter, METH_NOARGS, NULL},
        {"__exit__", region_stop, METH_VARARGS, NULL},
        {"__reduce__", region_reduce, METH_NOARGS, NULL},
        {"start", region_start, METH_NOARGS, "Begins the region on this thread, and returns it."},
        {"stop", region_stop, METH_NOARGS, "Ends the region, which must be this thread's innermost."},
        {0}};
    static PyGetSetDef attributes[] = {{.name = "name", .get = region_name}, {0}};
    static PyType_Slot slots[] = {
        {Py_tp_doc, "region(name)\n--\n\n"
                    "A named part of the program, as a `with` block or a decorator. Its time and counts\n"
                    "go to papi_hl_output, for `tally report` and tally.load."},
        {Py_tp_new, region_new},
        {Py_tp_dealloc, region_free},
        {Py_tp_call, region_call},
        {Py_tp_repr, region_repr},
        {Py_tp_methods, methods},
        {Py_tp_getset, attributes},
        {0}};
    static PyType_Spec spec = {"tally.region", sizeof(struct region_object), 0, Py_TPFLAGS_DEFAULT, slots};
    if (!(offset_key = PyUnicode_InternFromString("f_lasti")) ||
        !(refuse_suspension = attribute_import("tally._suspension", "refuse_suspension")) ||
        !(decorate = attribute_import("tally._decorator", "decorate")))
        return NULL;
    return PyType_FromSpec(&spec);
}
