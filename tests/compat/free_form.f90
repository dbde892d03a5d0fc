! Free form, through the module, which checks each call's arguments.
program free_form
  use papi
  implicit none
  integer :: check

  check = PAPI_VER_CURRENT
  call PAPIF_library_init(check)
  call expect(check == PAPI_VER_CURRENT, 'init')
  call sets()
  call threads()
  call machine()
  call devices()
  call old_calls()
  call regions()

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what
    if (holds) return
    call PAPIF_perror(what)
    error stop 1
  end subroutine

  subroutine sets()
    integer :: set, codes(2), number, domain, count, flags
    integer(8) :: values(2), cycles
    character(len=100000), save :: long_name
    character(len=40) :: symbol, long_descr, short_descr, note

    call PAPIF_event_name_to_code('PAPI_CUDA_FP64_FMA', codes(1), check)
    call expect(check == PAPI_OK .and. codes(1) == PAPI_CUDA_FP64_FMA, 'a GPU preset has its code')
    call PAPIF_event_name_to_code('perf::TASK-CLOCK', codes(1), check)
    call PAPIF_event_name_to_code('perf::PAGE-FAULTS' // char(0) // 'rest', codes(2), check)
    call expect(check == PAPI_OK, 'a NUL ends a name')
    long_name = 'perf::TASK-CLOCK'
    call PAPIF_query_named_event(long_name, check)
    call expect(check == PAPI_OK, 'blanks are dropped')
    long_name(100000:) = 'x'
    call PAPIF_query_named_event(long_name, check)
    call expect(check < 0, 'a long name is not cut short')
    call PAPIF_get_event_info(PAPI_TOT_INS, symbol, long_descr, short_descr, count, note, flags, check)
    call expect(symbol == 'PAPI_TOT_INS' .and. index(long_descr, 'nstr') > 0, 'event info')

    set = PAPI_NULL
    call PAPIF_set_inherit(PAPI_INHERIT_ALL, check)
    call PAPIF_create_eventset(set, check)
    call PAPIF_add_events(set, codes, 2, check)
    call expect(check == PAPI_OK, 'add')
    call PAPIF_get_domain(set, domain, PAPI_DOMAIN, check)
    call expect(check == PAPI_OK .and. domain == PAPI_DOM_USER, 'domain')
    call PAPIF_get_granularity(set, domain, PAPI_DEFGRN, check)
    call expect(check == PAPI_OK .and. domain == PAPI_GRN_THR, 'granularity')
    call PAPIF_get_domain(set, domain, PAPI_GRANUL, check)
    call expect(check == PAPI_EINVAL, 'a wrong mode')
    number = 2
    codes = 0
    call PAPIF_list_events(set, codes, number, check)
    call expect(number == 2 .and. all(codes /= 0), 'list')

    call PAPIF_start(set, check)
    call execute_command_line('for i in 1 2 3 4 5 6 7 8 9 10; do env true; done')
    call PAPIF_read_ts(set, values, cycles, check)
    call expect(values(1) > 0 .and. values(2) > 500 .and. cycles > 0, 'children are counted')
    call PAPIF_stop(set, values, check)
    call PAPIF_remove_named_event(set, 'perf::TASK-CLOCK', check)
    call PAPIF_num_events(set, number)
    call expect(number == 1, 'remove')
    call PAPIF_cleanup_eventset(set, check)
    call PAPIF_destroy_eventset(set, check)
    call expect(set == PAPI_NULL, 'destroy')
  end subroutine

  subroutine threads()
    integer, external :: thread_number
    integer :: id(2)
    id = -1
    call PAPIF_thread_init(thread_number, check)
    call PAPIF_thread_id(id(1))
    call expect(all(id == [42, -1]), 'the id is one INTEGER')
  end subroutine

  subroutine machine()
    integer :: ncpu, nnodes, cpus, vendor, model, rate
    integer(8) :: text(2), data(2), bss(2), sizes(PAPIF_DMEM_MAXVAL)
    real :: revision, mhz
    character(len=PAPI_HUGE_STR_LEN + 10) :: first, second

    call PAPIF_get_hardware_info(ncpu, nnodes, cpus, vendor, first, model, second, revision, mhz)
    call PAPIF_get_clockrate(rate)
    call expect(cpus >= 1 .and. mhz > 0 .and. rate > 0, 'hardware')
    call expect(first /= '' .and. first /= second .and. index(first, char(0)) == 0, 'padding')
    call PAPIF_get_exe_info(first, second, text(1), text(2), data(1), data(2), bss(1), bss(2), check)
    call expect(second == 'free_form' .and. first(1:1) == '/' .and. text(1) < text(2), 'executable')
    call PAPIF_get_dmem_info(sizes, check)
    call expect(sizes(PAPIF_DMEM_PAGESIZE) >= 4096 .and. sizes(PAPIF_DMEM_RESIDENT) > 0, 'memory')
    call PAPIF_get_preload(first, check)
    call expect(first == 'LD_PRELOAD', 'preload')
  end subroutine

  subroutine devices()
    integer :: handle, number
    character(len=64) :: string

    string = 'kept'
    call PAPIF_enum_dev_type(PAPI_DEV_TYPE_ENUM__CPU, handle, check)
    call PAPIF_get_dev_type_attr(handle, PAPI_DEV_TYPE_ATTR__INT_COUNT, number, string, check)
    call expect(check == PAPI_OK .and. number >= 1 .and. string == 'kept', 'a number')
    call PAPIF_get_dev_attr(handle, 0, PAPI_DEV_ATTR__CPU_CHAR_NAME, number, string, check)
    call expect(check == PAPI_OK .and. string /= 'kept' .and. string /= '', 'a name')
    call PAPIF_get_dev_attr(99, 0, PAPI_DEV_ATTR__CPU_CHAR_NAME, number, string, check)
    call expect(check == PAPI_EINVAL, 'a wrong handle')
  end subroutine

  subroutine old_calls()
    integer :: codes(1)
    integer(8) :: values(1), count
    real :: real_time, cpu_time, rate

    call PAPIF_event_name_to_code('perf::TASK-CLOCK', codes(1), check)
    call PAPIF_start_counters(codes, 1, check)
    call PAPIF_stop_counters(values, 1, check)
    call expect(check == PAPI_OK .and. values(1) > 0, 'the 5.x calls')
    call PAPIF_query_event(PAPI_FP_OPS, codes(1))
    call PAPIF_flops_rate(PAPI_FP_OPS, real_time, cpu_time, count, rate, check)
    call expect(check == codes(1), 'the event of a rate arrives by value')
    call PAPIF_rate_stop(check)
  end subroutine

  subroutine regions()
    call PAPIF_hl_region_begin('from Fortran   ', check)
    call expect(check == PAPI_OK, 'begin')
    call PAPIF_hl_region_end('from Fortran', check)
    call expect(check == PAPI_OK, 'end')
  end subroutine
end program

integer function thread_number()
  thread_number = 42
end function
