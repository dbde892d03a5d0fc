// sde_lib.h for C++11, with the counters' types deduced.
#ifndef PAPI_SDE_LIB_HPP
#define PAPI_SDE_LIB_HPP

#include "sde_lib.h"

#include <exception>
#include <type_traits>

namespace papi_sde
{

// A library's events. They outlive this object, and the objects that it creates.
class PapiSde
{
  public:
    class CreatedCounter
    {
      public:
        CreatedCounter(papi_handle_t library, const char *name, int mode)
        {
            require(papi_sde_create_counter(library, name, mode, &handle));
        }
        template <typename T> int increment(const T &amount)
        {
            return papi_sde_inc_counter(handle, static_cast<long long>(amount));
        }
        int reset()
        {
            return papi_sde_reset_counter(handle);
        }

      private:
        void *handle = nullptr;
    };

    class Recorder
    {
      public:
        Recorder(papi_handle_t library, const char *name, size_t size,
                 int (*compare)(const void *, const void *))
        {
            require(papi_sde_create_recorder(library, name, size, compare, &handle));
        }
        template <typename T> int record(const T &value)
        {
            return papi_sde_record(handle, sizeof value, &value);
        }
        int reset()
        {
            return papi_sde_reset_recorder(handle);
        }

      private:
        void *handle = nullptr;
    };

    class CountingSet
    {
      public:
        CountingSet(papi_handle_t library, const char *name)
        {
            require(papi_sde_create_counting_set(library, name, &handle));
        }
        template <typename T> int insert(const T &element, uint32_t type_id)
        {
            return insert(sizeof element, element, type_id);
        }
        template <typename T> int insert(size_t hashable_size, const T &element, uint32_t type_id)
        {
            return papi_sde_counting_set_insert(handle, sizeof element, hashable_size, &element, type_id);
        }
        template <typename T> int remove(size_t hashable_size, const T &element, uint32_t type_id)
        {
            return papi_sde_counting_set_remove(handle, hashable_size, &element, type_id);
        }

      private:
        void *handle = nullptr;
    };

    PapiSde(const char *name_of_library) : library(papi_sde_init(name_of_library))
    {
    }

    template <typename T> int register_counter(const char *name, int mode, T &counter)
    {
        static_assert(type_code<T>() >= 0, "a counter is a 32-bit or 64-bit integer, a float or a double");
        void *const address = const_cast<typename std::remove_cv<T>::type *>(&counter);
        if (std::is_unsigned<T>::value && type_code<T>() == PAPI_SDE_int)
            mode |= TALLY_SDE_UNSIGNED;
        return papi_sde_register_counter(library, name, mode, type_code<T>(), address);
    }

    // The callback must return long long.
    template <typename T, typename P>
    int register_counter_cb(const char *name, int mode, T (*callback)(P *), P &param)
    {
        if (!std::is_same<T, long long>::value)
            return SDE_EINVAL;
        void (*const function)() = reinterpret_cast<void (*)()>(callback);
        return papi_sde_register_counter_cb(library, name, mode, PAPI_SDE_long_long,
                                            reinterpret_cast<papi_sde_fptr_t>(function), &param);
    }

    int unregister_counter(const char *name)
    {
        return papi_sde_unregister_counter(library, name);
    }
    int describe_counter(const char *name, const char *description)
    {
        return papi_sde_describe_counter(library, name, description);
    }
    int add_counter_to_group(const char *name, const char *group, uint32_t flags)
    {
        return papi_sde_add_counter_to_group(library, name, group, flags);
    }

    // The caller deletes what these return. nullptr on failure.
    CreatedCounter *create_counter(const char *name, int mode)
    {
        return create<CreatedCounter>(name, mode);
    }
    Recorder *create_recorder(const char *name, size_t size, int (*compare)(const void *, const void *))
    {
        return create<Recorder>(name, size, compare);
    }
    CountingSet *create_counting_set(const char *name)
    {
        return create<CountingSet>(name);
    }

  private:
    papi_handle_t library;

    static void require(int result)
    {
        if (result != SDE_OK)
            throw std::exception();
    }

    template <typename T> static constexpr int type_code()
    {
        return !std::is_arithmetic<T>::value || (sizeof(T) != 4 && sizeof(T) != 8) ? -1
               : std::is_integral<T>::value ? (sizeof(T) == 8 ? PAPI_SDE_long_long : PAPI_SDE_int)
                                            : (sizeof(T) == 8 ? PAPI_SDE_double : PAPI_SDE_float);
    }

    template <typename T, typename... Arguments> T *create(Arguments... arguments)
    {
        try {
            return new T(library, arguments...);
        } catch (const std::exception &) {
            return nullptr;
        }
    }
};

template <typename T> PapiSde::CreatedCounter &operator+=(PapiSde::CreatedCounter &counter, const T amount)
{
    counter.increment(amount);
    return counter;
}

inline PapiSde::CreatedCounter &operator++(PapiSde::CreatedCounter &counter)
{
    return counter += 1;
}

inline PapiSde::CreatedCounter &operator--(PapiSde::CreatedCounter &counter)
{
    return counter += -1;
}

} // namespace papi_sde

#endif
