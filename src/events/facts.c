#include "events/facts.h"

#include "components/instrument/instrument.h"
#include "events/native.h"
#include "os/failure.h"
#include "os/lock.h"

#include <stdlib.h>

static struct tally_event_facts term_facts(const struct native *native, const struct target *target)
{
    struct tally_event_facts facts = {
        .kind = TALLY_EVENT_SYSTEM,
        .scope = native->location == PAPI_LOCATION_PACKAGE ? TALLY_SCOPE_PACKAGE : TALLY_SCOPE_MACHINE,
        .aggregation = native->gauge ? TALLY_AGGREGATION_LEVEL : TALLY_AGGREGATION_SUM,
        .role = native->role,
    };
    const struct component *const component = component_counting(native, target);
    if (component->facts)
        component->facts(native, target, &facts);
    if (native->component != &instrument_component && facts.kind != TALLY_EVENT_PROGRAM &&
        instrument_is_active())
        facts.basis = TALLY_BASIS_INSTRUMENTED;
    return facts;
}

static enum tally_scope scope_wider(enum tally_scope left, enum tally_scope right)
{
    if (left <= TALLY_SCOPE_PROCESS || right <= TALLY_SCOPE_PROCESS || left == right)
        return left > right ? left : right;
    return TALLY_SCOPE_MACHINE;
}

/* A sum of unlike things, such as a thread's count and the machine's, no longer adds up as either does. */
static void term_merge(struct tally_event_facts *facts, const struct tally_event_facts *term)
{
    if (term->scope != facts->scope || term->aggregation != facts->aggregation)
        facts->aggregation = TALLY_AGGREGATION_RATIO;
    if (term->kind != facts->kind)
        facts->kind = TALLY_EVENT_MIXED;
    if (term->basis > facts->basis)
        facts->basis = term->basis;
    facts->scope = scope_wider(facts->scope, term->scope);
    facts->modes |= term->modes;
    facts->in_scheduler |= term->in_scheduler;
    facts->from_rusage |= term->from_rusage;
    facts->needs_children_ended |= term->needs_children_ended;
}

static const char *term_name(int term, const void *context)
{
    const struct definition *const definition = context;
    return native_name(definition->terms[term]->code);
}

/* Writes the formula out on first need, since few events are ever asked for theirs. */
static int spelling_ensure(struct definition *definition)
{
    if (definition->infix)
        return PAPI_OK;
    int *const codes = calloc(definition->term_count, sizeof *codes);
    if (!codes)
        return fail_memory();
    const int result = formula_print_infix(definition->formula, term_name, definition, &definition->infix);
    if (result != PAPI_OK) {
        free(codes);
        return result;
    }
    definition->infix_term_count = formula_list_terms(definition->formula, codes);
    for (int i = 0; i < definition->infix_term_count; i++)
        codes[i] = definition->terms[codes[i]]->code;
    definition->infix_terms = codes;
    return PAPI_OK;
}

static int formula_facts(const struct definition *definition, const struct target *target,
                         struct tally_event_facts *facts)
{
    int result = spelling_ensure((struct definition *)definition);
    *facts = term_facts(definition->terms[0], target);
    for (int i = 0; result == PAPI_OK && i < definition->infix_term_count; i++) {
        const struct native *native;
        if ((result = native_resolve(definition->infix_terms[i], &native)) != PAPI_OK)
            return result;
        const struct tally_event_facts term = term_facts(native, target);
        if (i == 0)
            *facts = term;
        term_merge(facts, &term);
    }
    if (!formula_is_linear(definition->formula))
        facts->aggregation = TALLY_AGGREGATION_RATIO;
    if (!formula_is_first_term(definition->formula))
        facts->role = TALLY_ROLE_NONE;
    facts->can_interrupt = false;
    facts->formula = definition->infix;
    facts->terms = definition->infix_terms;
    facts->term_count = definition->infix_term_count;
    return result;
}

int facts_gather(const struct definition *definition, struct target target, struct tally_event_facts *facts)
{
    int result = PAPI_OK;
    lock_take(LOCK_CATALOG);
    if (definition->formula) {
        result = formula_facts(definition, &target, facts);
    } else {
        *facts = term_facts(definition->terms[0], &target);
        facts->terms = &definition->terms[0]->code;
        facts->term_count = 1;
        if (IS_NATIVE(definition->code) && definition->terms[0]->generic_name[0])
            facts->generic_name = definition->terms[0]->generic_name;
    }
    lock_release(LOCK_CATALOG);
    facts->name = definition->name;
    facts->unit = definition->units ? definition->units : "";
    facts->description = definition->description ? definition->description : "";
    facts->data_type = definition->data_type;
    if (definition->role)
        facts->role = definition->role;
    /* Overflows go to the thread that is counted. */
    facts->can_interrupt &= facts->scope == TALLY_SCOPE_THREAD && !target.attached;
    return result;
}
