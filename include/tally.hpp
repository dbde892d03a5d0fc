// Tally for C++17: regions and counters that last as long as an object. There is nothing to link but libpapi.
//
//     tally::region region("solve");
//
//     tally::counters counters{"task-clock", "page-faults"};
//     work();
//     std::cout << counters["page-faults"];
#ifndef TALLY_HPP
#define TALLY_HPP

#include "tally.h"

#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Warns of `tally::region("solve");`, a temporary that would end at once.
#if __has_cpp_attribute(nodiscard) >= 201907
#define TALLY_NODISCARD [[nodiscard]]
#else
#define TALLY_NODISCARD
#endif

namespace tally
{

// A failure. what() is a sentence with the cause and the remedy.
class error : public std::runtime_error
{
  public:
    explicit error(const struct tally_failure &failure)
        : std::runtime_error(failure.sentence), code_(failure.code), kind_(failure.kind),
          cause_(failure.cause), remedy_(failure.remedy)
    {
    }

    // The PAPI_E* result.
    int code() const noexcept
    {
        return code_;
    }
    tally_failure_kind kind() const noexcept
    {
        return kind_;
    }
    const char *cause() const noexcept
    {
        return cause_.what();
    }
    // What to do about it, or "".
    const char *remedy() const noexcept
    {
        return remedy_.what();
    }

  private:
    int code_;
    tally_failure_kind kind_;
    std::runtime_error cause_, remedy_; // as strings whose copying cannot throw
};

namespace detail
{

inline void tell(const char *sentence) noexcept
{
    std::fprintf(stderr, "tally: %s\n", sentence);
}

[[noreturn]] inline void raise(const struct tally_failure &failure)
{
#ifdef __cpp_exceptions
    throw error(failure);
#else
    tell(failure.sentence);
    std::abort();
#endif
}

[[noreturn]] inline void refuse(const std::string &cause, const std::string &remedy)
{
    const std::string sentence = cause + "; " + remedy;
    raise({sizeof(struct tally_failure), PAPI_EINVAL, TALLY_FAILURE_BAD_INPUT, sentence.c_str(),
           cause.c_str(), remedy.c_str()});
}

} // namespace detail

// Returns the result of a call of papi.h or tally.h, or throws if it is a failure.
inline int check(int result)
{
    if (result >= 0)
        return result;
    struct tally_failure failure = {};
    failure.size = sizeof failure;
    tally_last_failure(&failure);
    detail::raise(failure);
}

// A named part of the program, from here to the end of the scope. Its time and counts go to papi_hl_output,
// for `tally report`. Regions belong to a thread and must nest, so one cannot be moved.
class region
{
  public:
    TALLY_NODISCARD explicit region(std::string_view name) : name_(name)
    {
        check(PAPI_hl_region_begin(name_.c_str()));
    }

    // A destructor must not throw, so it tells of a failure on stderr.
    ~region()
    {
        if (is_open_ && PAPI_hl_region_end(name_.c_str()) != PAPI_OK)
            detail::tell(tally_last_error());
    }

    region(const region &) = delete;
    region &operator=(const region &) = delete;

    // Ends the region now, and throws if that fails.
    void end()
    {
        if (!is_open_)
            return;
        // A region that was refused for being out of order is still open, but a lost one is not.
        const int result = PAPI_hl_region_end(name_.c_str());
        is_open_ = result == PAPI_EINVAL || result == PAPI_EMISC;
        check(result);
    }

  private:
    std::string name_;
    bool is_open_ = true;
};

// One event's part of a reading.
struct measurement {
    std::string name;
    double value = 0;      // a ratio is unrounded, and NaN after a division by zero
    double share = 0;      // the part of the time for which it was counted; below 1, it is an estimate
    double low = 0;        // with `high`, the 95% interval of an estimate; both are an exact value itself
    double high = 0;       // infinite unless the counters were read several times as they ran
    long long count = 0;   // the exact value, if that is a whole number
    bool is_whole = false; // it is neither a ratio nor a real number
};

// The values of some events at one moment, in the order in which they were named.
class reading
{
  public:
    const measurement &at(std::string_view name) const
    {
        std::string names;
        for (const measurement &event : events_)
            if (event.name == name)
                return event;
        for (const measurement &event : events_)
            names += (names.empty() ? "" : ", ") + event.name;
        detail::refuse(std::string(name) + " is not among these counters", "they count " + names);
    }

    // An event's count. It refuses to round a ratio.
    long long operator[](std::string_view name) const
    {
        const measurement &event = at(name);
        if (!event.is_whole)
            detail::refuse(event.name + " is not a whole number", "use read().at(name).value");
        return event.count;
    }

    std::vector<measurement>::const_iterator begin() const noexcept
    {
        return events_.begin();
    }
    std::vector<measurement>::const_iterator end() const noexcept
    {
        return events_.end();
    }

  private:
    friend class counters;
    std::vector<measurement> events_;
};

// For counters; join several with |.
enum options : unsigned {
    defaults = 0,
    multiplex = 1, // the events take turns on the counters, and their values are estimates
    inherit = 2,   // also count the threads and processes that this thread creates from now on
};

constexpr options operator|(options a, options b) noexcept
{
    return static_cast<options>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

// Counts events on the thread that makes it, from then until it is stopped or destroyed. Any thread may read
// it, one at a time.
class counters
{
  public:
    TALLY_NODISCARD explicit counters(const std::vector<std::string> &events, options how = defaults)
        : counters(events.size())
    {
        if (PAPI_is_initialized() == PAPI_NOT_INITED)
            check(PAPI_library_init(PAPI_VER_CURRENT));
        check(PAPI_create_eventset(&set_));
        configure(how);
        for (const std::string &name : events)
            add(name);
        start();
    }

    TALLY_NODISCARD counters(std::initializer_list<std::string> events, options how = defaults)
        : counters(std::vector<std::string>(events), how)
    {
    }

    counters(counters &&other) noexcept
    {
        swap(other);
    }

    counters &operator=(counters &&other) noexcept
    {
        counters(std::move(other)).swap(*this);
        return *this;
    }

    ~counters()
    {
        if (set_ == PAPI_NULL)
            return;
        if (is_running())
            PAPI_stop(set_, nullptr);
        PAPI_cleanup_eventset(set_);
        PAPI_destroy_eventset(&set_);
    }

    // One event's count so far, or at the stop. It allocates nothing.
    long long operator[](std::string_view name)
    {
        return take()[name];
    }

    // Every event's value so far, or at the stop.
    reading read()
    {
        return take();
    }

    // Stops counting, if it has not stopped, and gives the values.
    reading stop()
    {
        if (is_running())
            check(PAPI_stop(set_, nullptr));
        return take();
    }

    // Counts again from zero. After a stop, it counts the thread that calls this.
    void start()
    {
        check(is_running() ? PAPI_reset(set_) : PAPI_start(set_));
    }

    // For the calls of papi.h and tally.h. Do not add or remove events through it.
    int native_handle() const noexcept
    {
        return set_;
    }

  private:
    // Once this has run, the destructor frees the set even if the public constructor throws.
    explicit counters(std::size_t size)
        : counts_(size), values_(size), shares_(size), lows_(size), highs_(size)
    {
    }

    void configure(options how) const
    {
        if (how & multiplex)
            check(PAPI_set_multiplex(set_));
        if (how & inherit) {
            PAPI_option_t option = {};
            option.inherit = {set_, PAPI_INHERIT_ALL};
            check(PAPI_set_opt(PAPI_INHERIT, &option));
        }
    }

    void add(const std::string &name)
    {
        int code = 0;
        struct tally_event_facts facts = {};
        facts.size = sizeof facts;
        check(PAPI_add_named_event(set_, name.c_str()));
        check(PAPI_event_name_to_code(name.c_str(), &code));
        check(tally_event_facts(set_, code, &facts));
        measurement &event = last_.events_.emplace_back();
        event.name = name;
        event.is_whole =
            facts.aggregation != TALLY_AGGREGATION_RATIO && facts.data_type != PAPI_DATATYPE_FP64;
    }

    bool is_running() const noexcept
    {
        int state = 0;
        return PAPI_state(set_, &state) == PAPI_OK && (state & PAPI_RUNNING);
    }

    const reading &take()
    {
        check(tally_read_intervals(set_, counts_.data(), values_.data(), shares_.data(), lows_.data(),
                                   highs_.data()));
        bool has_gap = false;
        for (std::size_t i = 0; i < last_.events_.size(); i++) {
            measurement &event = last_.events_[i];
            event.count = counts_[i];
            event.value = values_[i];
            event.share = shares_[i];
            event.low = lows_[i];
            event.high = highs_[i];
            has_gap |= event.share < 1;
        }
        // PAPI_read refuses an event that never ran, and an estimate that was not asked for, and says why.
        if (has_gap)
            check(PAPI_read(set_, counts_.data()));
        return last_;
    }

    void swap(counters &other) noexcept
    {
        std::swap(set_, other.set_);
        last_.events_.swap(other.last_.events_);
        counts_.swap(other.counts_);
        values_.swap(other.values_);
        shares_.swap(other.shares_);
        lows_.swap(other.lows_);
        highs_.swap(other.highs_);
    }

    int set_ = PAPI_NULL;
    reading last_;
    // Made beforehand, so that a read adds no allocation to what it measures.
    std::vector<long long> counts_;
    std::vector<double> values_, shares_, lows_, highs_;
};

} // namespace tally

#undef TALLY_NODISCARD
#endif
