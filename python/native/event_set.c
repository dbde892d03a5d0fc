/* One of the library's event sets, which tally.count is built on, and the facts of events. */
#include "native.h"

struct event_set_object {
    PyObject base;
    int handle;
};

static int handle_of(PyObject *self)
{
    return ((struct event_set_object *)self)->handle;
}

static PyObject *none_unless_failed(int result)
{
    if (!succeeded(result))
        return NULL;
    return none_new();
}

/* With a thread's id, the set counts that thread and whatever it creates. */
static bool event_set_configure(int handle, bool multiplex, unsigned long thread)
{
    PAPI_option_t inherit = {.inherit = {.eventset = handle, .inherit = PAPI_INHERIT_ALL}};
    return (!multiplex || succeeded(PAPI_set_multiplex(handle))) &&
           (!thread ||
            (succeeded(PAPI_attach(handle, thread)) && succeeded(PAPI_set_opt(PAPI_INHERIT, &inherit))));
}

static PyObject *event_set_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    int multiplex;
    unsigned long thread;
    if (!PyArg_ParseTuple(arguments, "pk", &multiplex, &thread) || !library_ensure())
        return NULL;
    struct event_set_object *const self = PyObject_New(struct event_set_object, type);
    if (!self)
        return NULL;
    self->handle = PAPI_NULL;
    if (succeeded(PAPI_create_eventset(&self->handle)) &&
        event_set_configure(self->handle, multiplex, thread))
        return &self->base;
    Py_DECREF(&self->base);
    return NULL;
}

static PyObject *event_set_close(PyObject *self, PyObject *Py_UNUSED(none))
{
    int *const handle = &((struct event_set_object *)self)->handle, state;
    if (*handle != PAPI_NULL && PAPI_state(*handle, &state) == PAPI_OK) {
        if (state & PAPI_RUNNING)
            PAPI_stop(*handle, NULL);
        PAPI_cleanup_eventset(*handle);
        PAPI_destroy_eventset(handle);
    }
    *handle = PAPI_NULL;
    return none_new();
}

static void event_set_free(PyObject *self)
{
    Py_DECREF(event_set_close(self, NULL));
    instance_free(self);
}

static PyObject *event_set_add(PyObject *self, PyObject *arguments)
{
    const char *name;
    return PyArg_ParseTuple(arguments, "s", &name)
               ? none_unless_failed(PAPI_add_named_event(handle_of(self), name))
               : NULL;
}

static PyObject *event_set_start(PyObject *self, PyObject *Py_UNUSED(none))
{
    return none_unless_failed(PAPI_start(handle_of(self)));
}

static PyObject *event_set_stop(PyObject *self, PyObject *Py_UNUSED(none))
{
    return none_unless_failed(PAPI_stop(handle_of(self), NULL));
}

static PyObject *reading_pack(int handle, int code, long long count, double value, double share, double low,
                              double high)
{
    struct tally_event_facts facts = {.size = sizeof facts};
    if (!succeeded(tally_event_facts(handle, code, &facts)))
        return NULL;
    if (share == 0 || facts.aggregation == TALLY_AGGREGATION_RATIO || facts.data_type == PAPI_DATATYPE_FP64)
        return Py_BuildValue("dddd", value, share, low, high);
    return facts.data_type == PAPI_DATATYPE_INT64
               ? Py_BuildValue("Lddd", count, share, low, high)
               : Py_BuildValue("Kddd", (unsigned long long)count, share, low, high);
}

/* A value, a share and the two ends of an interval for each event. */
static PyObject *event_set_read(PyObject *self, PyObject *Py_UNUSED(none))
{
    const int handle = handle_of(self);
    int size = PAPI_num_events(handle);
    if (!succeeded(size))
        return NULL;
    int codes[size + 1];
    long long counts[size + 1], unused[size + 1];
    double values[size + 1], shares[size + 1], lows[size + 1], highs[size + 1];
    if (!succeeded(tally_read_intervals(handle, counts, values, shares, lows, highs)) ||
        !succeeded(PAPI_list_events(handle, codes, &size)))
        return NULL;
    bool is_whole = true;
    for (int i = 0; i < size; i++)
        is_whole &= shares[i] >= 1;
    /* PAPI_read refuses an event that never ran, and an estimate that was not asked for, and says why. */
    if (!is_whole && !succeeded(PAPI_read(handle, unused)))
        return NULL;

    PyObject *readings = PyList_New(size);
    for (int i = 0; readings && i < size; i++) {
        PyObject *const reading =
            reading_pack(handle, codes[i], counts[i], values[i], shares[i], lows[i], highs[i]);
        if (!reading || PyList_SetItem(readings, i, reading) != 0)
            Py_CLEAR(readings);
    }
    return readings;
}

PyObject *event_set_type_create(void)
{
    static PyMethodDef methods[] = {
        {"add", event_set_add, METH_VARARGS, NULL},    {"start", event_set_start, METH_NOARGS, NULL},
        {"stop", event_set_stop, METH_NOARGS, NULL},   {"read", event_set_read, METH_NOARGS, NULL},
        {"close", event_set_close, METH_NOARGS, NULL}, {0}};
    static PyType_Slot slots[] = {
        {Py_tp_new, event_set_new}, {Py_tp_dealloc, event_set_free}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"tally._native.EventSet", sizeof(struct event_set_object), 0,
                               Py_TPFLAGS_DEFAULT, slots};
    return PyType_FromSpec(&spec);
}

static PyObject *modes_pack(int modes)
{
    const bool user = modes & PAPI_DOM_USER, kernel = modes & PAPI_DOM_KERNEL;
    if (user && kernel)
        return Py_BuildValue("[ss]", "user", "kernel");
    return user || kernel ? Py_BuildValue("[s]", user ? "user" : "kernel") : PyList_New(0);
}

PyObject *event_facts(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *name;
    int code;
    struct tally_event_facts facts = {.size = sizeof facts};
    if (!PyArg_ParseTuple(arguments, "s", &name) || !library_ensure() ||
        !succeeded(PAPI_event_name_to_code(name, &code)) ||
        !succeeded(tally_event_facts(PAPI_NULL, code, &facts)))
        return NULL;
    return Py_BuildValue(
        "{ss ss ss ss ss ss ss ss sN sz sN sN}", "name", facts.generic_name ? facts.generic_name : name,
        "unit", facts.unit, "description", facts.description, "kind", tally_event_kind_name(facts.kind),
        "scope", tally_scope_name(facts.scope), "aggregation", tally_aggregation_name(facts.aggregation),
        "role", tally_role_name(facts.role), "basis", tally_basis_name(facts.basis), "modes",
        modes_pack(facts.modes), "formula", facts.formula, "from_rusage", PyBool_FromLong(facts.from_rusage),
        "needs_children_ended", PyBool_FromLong(facts.needs_children_ended));
}
