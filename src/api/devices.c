/* The device-information calls. As in PAPI, they need no PAPI_library_init. */
#include "api/api.h"

#include "components/sysdetect/sysdetect.h"
#include "os/local.h"
#include "os/lock.h"

#include <stddef.h>

/* A handle points to one of these. Each kind is searched for when it is first asked about. */
static struct device_type {
    const struct device_kind *kind;
    bool searched;
    struct devices found;
} types[PAPI_DEV_TYPE_ID__MAX_NUM] = {
    [PAPI_DEV_TYPE_ID__CPU] = {.kind = &sysdetect_cpus},
    [PAPI_DEV_TYPE_ID__CUDA] = {.kind = &sysdetect_cuda},
    [PAPI_DEV_TYPE_ID__ROCM] = {.kind = &sysdetect_rocm},
};

static void types_forget(void)
{
    lock_take(LOCK_CATALOG);
    for (int id = 0; id < PAPI_DEV_TYPE_ID__MAX_NUM; id++)
        types[id].searched = false;
    lock_release(LOCK_CATALOG);
}

int PAPI_enum_dev_type(int kinds, void **handle)
{
    /* Callers do not initialise *handle, so the position cannot be kept there. */
    static THREAD_LOCAL unsigned char next;
    static struct shutdown_hook hook = {.run = types_forget};
    if (!handle)
        return api_result(fail_null(handle));
    api_on_shutdown(&hook);
    if (kinds == PAPI_DEV_TYPE_ENUM__FIRST) {
        next = 0;
        *handle = &types[0];
        return PAPI_OK;
    }
    while (next < PAPI_DEV_TYPE_ID__MAX_NUM)
        if (kinds & 1 << next++) {
            *handle = &types[next - 1];
            return PAPI_OK;
        }
    next = 0;
    *handle = NULL;
    return fail(PAPI_EINVAL, "there are no more kinds of device");
}

static int type_check(const void *handle, const void *value)
{
    if (!value)
        return fail(PAPI_EINVAL, "a device attribute needs a place for its value, not NULL");
    for (int id = 0; id < PAPI_DEV_TYPE_ID__MAX_NUM; id++)
        if (handle == &types[id])
            return PAPI_OK;
    return fail(PAPI_EINVAL, "this device handle did not come from PAPI_enum_dev_type");
}

static int type_search(struct device_type *type)
{
    const int result = type->searched ? PAPI_OK : type->kind->search(&type->found);
    type->searched = result == PAPI_OK;
    return result;
}

static int type_query(struct device_type *type, PAPI_dev_type_attr_e attribute, void *value)
{
    /* Asking which kind this is must not start a GPU's driver. */
    const int result = attribute == PAPI_DEV_TYPE_ATTR__INT_PAPI_ID ? PAPI_OK : type_search(type);
    if (result)
        return result;
    switch (attribute) {
    case PAPI_DEV_TYPE_ATTR__INT_PAPI_ID:
        *(int *)value = (int)(type - types);
        return PAPI_OK;
    case PAPI_DEV_TYPE_ATTR__INT_VENDOR_ID:
        *(int *)value = type->found.vendor_id;
        return PAPI_OK;
    case PAPI_DEV_TYPE_ATTR__CHAR_NAME:
        *(const char **)value = type->found.vendor;
        return PAPI_OK;
    case PAPI_DEV_TYPE_ATTR__INT_COUNT:
        *(int *)value = type->found.count;
        return PAPI_OK;
    case PAPI_DEV_TYPE_ATTR__CHAR_STATUS:
        *(const char **)value = type->found.status;
        return PAPI_OK;
    }
    return fail(PAPI_ENOSUPP, "%d is not a PAPI_DEV_TYPE_ATTR__ value", attribute);
}

int PAPI_get_dev_type_attr(void *handle, PAPI_dev_type_attr_e attribute, void *value)
{
    int result = type_check(handle, value);
    if (result == PAPI_OK) {
        lock_take(LOCK_CATALOG);
        result = type_query(handle, attribute, value);
        lock_release(LOCK_CATALOG);
    }
    return api_result(result);
}

static int device_query(struct device_type *type, int device, PAPI_dev_attr_e attribute, void *value)
{
    const int result = type_search(type);
    if (result)
        return result;
    if (attribute < type->kind->first || attribute > type->kind->last)
        return fail(PAPI_ENOSUPP, "%s devices have no attribute %d", type->found.vendor, attribute);
    if (device < 0 || (type->kind != &sysdetect_cpus && device >= type->found.count))
        return fail(PAPI_EINVAL, "there is no %s device %d; %d were found", type->found.vendor, device,
                    type->found.count);
    return type->kind->query(device, attribute, value);
}

int PAPI_get_dev_attr(void *handle, int device, PAPI_dev_attr_e attribute, void *value)
{
    int result = type_check(handle, value);
    if (result == PAPI_OK) {
        lock_take(LOCK_CATALOG);
        result = device_query(handle, device, attribute, value);
        lock_release(LOCK_CATALOG);
    }
    return api_result(result);
}
