/* The built-in worker's steps, dense and sparse. */
#include "core/engine/trainer.h"

#include <sspfw/random.h>

bool trainer_create(struct trainer *made, const struct job *work, uint32_t index, struct error *error) {
    sampler_start(&made->order, &made->link.arena, &work->set, &work->parts, index);
    return client_create(&made->link, work->main, error) &&
           client_enrol(&made->link, work->built_in->first_seat[work->main->index] + index, error);
}

static bool read_batch(struct trainer *self, struct lane *on, uint64_t key, uint64_t step,
                       struct error *error) {
    struct model *net = &on->net;
    net->batch.rows = sampler_rows(&self->order, step, net->indices);
    net->batch.random = sspfw_random_key(key, step);
    return dataset_read(&on->work->data, SSPFW_TRAIN, net->indices, &net->batch, error);
}

/* Of the push that starts with that step. The budget is no limit here, since a resumed run may have a larger
 * one. */
static bool find_footprint(struct trainer *self, struct lane *on, struct footprint *found, uint64_t key,
                           uint64_t first, struct error *error) {
    footprint_begin(&on->finder, found, &self->link.arena);
    for (uint64_t step = first; step - first < self->link.face.steps_per_push; step++)
        if (!read_batch(self, on, key, step, error) || !footprint_add(&on->finder, error))
            return false;
    footprint_end(&on->finder);
    return true;
}

static bool fetch_batch(struct trainer *self, struct lane *on, uint64_t key, uint64_t steps,
                        struct error *error) {
    struct client *link = &self->link;
    const bool renumbered = link->spec->sparse && model_is_renumbered(&on->net);
    if (renumbered && link->covered.steps == 0 &&
        !find_footprint(self, on, &link->covered, key, steps - link->gathered.steps, error))
        return false;
    if (!read_batch(self, on, key, steps, error))
        return false;
    if (renumbered)
        footprint_renumber(&link->covered, link->gathered.steps, &on->net.batch);
    return true;
}

bool trainer_step(struct trainer *self, struct lane *on, uint64_t key, uint64_t steps, double *loss,
                  struct error *error) {
    struct client *link = &self->link;
    if (!link->begun)
        client_begin(link);
    bool finite = false;
    return fetch_batch(self, on, key, steps, error) &&
           lane_differentiate(on, &link->own, link->spec->sparse ? &link->covered : NULL,
                              sspfw_random_key(on->net.batch.random, FOR_MODEL), link->gradient, loss,
                              &finite, error) &&
           client_step(link, finite, *loss, on->net.batch.rows, error);
}

/* Finds the weights that the next push will touch, so that the answer can bring just those. */
static bool look_ahead(struct trainer *self, struct request *asked, struct lane *on, uint64_t key,
                       uint64_t steps, struct error *error) {
    struct client *link = &self->link;
    if (!find_footprint(self, on, &link->next, key, steps, error))
        return false;
    asked->wanted = link->next.indices;
    asked->wanted_count = link->next.count;
    asked->vector.values = client_make_room(link, link->next.count, asked->vector.values);
    return true;
}

bool trainer_ask(struct trainer *self, struct request *asked, enum request_kind kind, struct lane *on,
                 uint64_t key, uint64_t steps, struct error *error) {
    struct client *link = &self->link;
    const struct server_spec *spec = link->spec;
    if (kind == REQUEST_PUSH) {
        client_push(link, asked, false);
    } else {
        *asked = (struct request){.head.kind = REQUEST_JOIN};
        link->gathered = (struct request_header){0};
        link->begun = false;
        link->face.total = NULL;
    }
    if (spec->sparse && !look_ahead(self, asked, on, key, steps, error))
        return false;
    asked->head.target = spec->index;
    asked->head.worked = asked->head.steps;
    asked->head.steps_per_push = link->face.steps_per_push;
    asked->head.wanted = spec->sparse ? asked->wanted_count : spec->plan->weights;
    if (spec->overlap && kind == REQUEST_PUSH)
        client_begin(link); /* now, before the server can write the next answer over the last */
    return client_sound(link, error);
}
