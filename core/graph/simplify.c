/* Rewrites a graph's list of operations into one that computes the same with less work. */
#include "core/graph/graph.h"

static void remove_operation(struct graph *graph, const struct operation *operation) {
    *(operation->previous ? &operation->previous->next : &graph->first) = operation->next;
    *(operation->next ? &operation->next->previous : &graph->last) = operation->previous;
}

/* An operation belongs to the earliest phase that needs its output. */
static void order_phases(struct graph *graph) {
    for (const struct operation *operation = graph->last; operation; operation = operation->previous)
        EACH_OPERAND(operand, operation) {
            struct operation *producer = operand->value->producer;
            if (producer && producer->phase > operation->phase)
                producer->phase = operation->phase;
        }
    struct operation *lists[PHASE_UNUSED + 1] = {0};
    for (struct operation *operation = graph->last; operation; operation = operation->previous) {
        operation->next = lists[operation->phase];
        lists[operation->phase] = operation;
    }
    graph->first = graph->last = NULL;
    for (int phase = 0; phase < PHASE_UNUSED; phase++)
        for (struct operation *operation = lists[phase]; operation; operation = operation->next) {
            *(graph->last ? &graph->last->next : &graph->first) = operation;
            operation->previous = graph->last;
            graph->last = operation;
        }
}

static void number_operations(const struct graph *graph) {
    uint64_t number = 0;
    for (struct operation *operation = graph->first; operation; operation = operation->next)
        operation->number = ++number;
}

static void count_readers(const struct graph *graph) {
    for (const struct operation *operation = graph->first; operation; operation = operation->next) {
        operation->output->readers = 0;
        EACH_OPERAND(operand, operation) {
            operand->value->readers++;
        }
    }
}

/* The producer of a value that has one reader, or NULL. */
static struct operation *sole_source(const struct value *value, enum phase phase) {
    return value->producer && value->readers == 1 && value->producer->phase == phase ? value->producer : NULL;
}

/* Lets `producer` compute the output of `operation`, which then goes. */
static void absorb(struct graph *graph, struct operation *producer, const struct operation *operation) {
    producer->output = operation->output;
    producer->output->producer = producer;
    remove_operation(graph, operation);
}

/* A sum joins the operation that computes its later term. */
static void fuse_sum(struct graph *graph, const struct operation *sum) {
    for (int i = 0; i < 2; i++) {
        struct operation *producer = sole_source(sum->inputs[i].value, sum->phase);
        struct value *other = sum->inputs[1 - i].value;
        if (producer && producer->kind->fuses_add && !producer->relu && !fused_addend(producer)->value &&
            (!other->producer || other->producer->number < producer->number)) {
            fused_addend(producer)->value = other;
            absorb(graph, producer, sum);
            return;
        }
    }
}

static void fuse(struct graph *graph) {
    count_readers(graph);
    for (const struct operation *operation = graph->first; operation; operation = operation->next) {
        if (operation->kind->is_sum && operation->input_count == 2)
            fuse_sum(graph, operation);
        struct operation *producer =
            operation->kind->is_relu ? sole_source(operation->inputs[0].value, operation->phase) : NULL;
        if (producer && producer->kind->fuses_relu) {
            producer->relu = true;
            absorb(graph, producer, operation);
        }
    }
}

static void remove_identities(struct graph *graph) {
    for (const struct operation *operation = graph->first; operation; operation = operation->next) {
        EACH_OPERAND(operand, operation) {
            if (operand->value->replacement)
                operand->value = operand->value->replacement;
        }
        if (operation->is_identity) {
            operation->output->replacement = operation->inputs[0].value;
            remove_operation(graph, operation);
        }
    }
}

/* The final numbers key dropout's random numbers, so stored runs replay only if they stay as they are: they
 * count the operations that one round of fusion leaves, identities included. */
void graph_simplify(struct graph *graph) {
    order_phases(graph);
    number_operations(graph);
    fuse(graph);
    number_operations(graph);
    remove_identities(graph);
    fuse(graph);
    count_readers(graph);
}
