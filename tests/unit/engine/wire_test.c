/* Requests come back from their bytes, and bytes that are no whole request are refused. */
#include "core/engine/wire.h"
#include "tests/unit/unit.h"

#include <string.h>

static const layout plan = {.weights = 5, .buffers = 2};
static const slice last_three = {.first = 2, .count = 3};

/* Ten workers, one server on two shards, a queue of 3-byte records, and one metric. */
static job *job_with(arena *memory, bool is_sparse, compression_type compression) {
    job *work = arena_take(memory, 1, sizeof *work);
    *work = (job){.set = {.workers = 10, .shards = 2, .compression = compression},
                  .servers = arena_take(memory, 1, sizeof(server_spec)),
                  .roles = arena_take(memory, 1, sizeof(role_spec)),
                  .queues = arena_take(memory, 1, sizeof(queue_spec)),
                  .server_count = 1,
                  .role_count = 1,
                  .queue_count = 1,
                  .metric_count = 1};
    *work->servers = (server_spec){.work = work, .plan = &plan, .sparse = is_sparse, .rank = NONE};
    *work->roles = (role_spec){.count = 10, .first_seat = arena_take(memory, 1, sizeof(uint32_t))};
    *work->queues = (queue_spec){.capacity = 4, .record_size = 3};
    return work;
}

static const float values[] = {1, 2, 0, 4, 0}, buffers[] = {6, 7};
static const uint64_t touched[] = {4, 0, 2}, wanted[] = {3, 1};

#define HEAD(sent) .head = {.kind = REQUEST_PUSH, .worker = 9, .valid = (sent) > 0, .values = (sent)}

static const request dense_push = {HEAD(5), .vector = {5, values, NULL}, .buffers = buffers};
static const request sparse_push = {HEAD(3), .vector = {3, values, touched}, .buffers = buffers,
                                    .wanted = wanted, .wanted_count = 2};

static bool same(const void *found, const void *sent, uint64_t count, size_t size) {
    return !sent || (found && memcmp(found, sent, count * size) == 0);
}

static void check_request(const request *sent, bool is_sparse, compression_type compression) {
    arena memory = {0};
    const job *work = job_with(&memory, is_sparse, compression);
    inbox box = {0};
    const request *found = &box.asked;
    CU_ASSERT_FATAL(request_carry(&box, &memory, sent, work, ALONE));
    const uint64_t size = request_bytes(sent, work);
    for (uint64_t other = 0; other < 2 * size; other++)
        CU_ASSERT_EQUAL(request_unpack(&box, &memory, other, work, ALONE), other == size);
    CU_ASSERT(found->head.worker == 9 && found->head.valid == sent->head.valid);
    CU_ASSERT(found->vector.count == sent->vector.count && found->wanted_count == sent->wanted_count);
    CU_ASSERT(same(found->vector.values, sent->vector.values, sent->vector.count, sizeof(float)));
    CU_ASSERT(same(found->vector.indices, sent->vector.indices, sent->vector.count, sizeof(uint64_t)));
    CU_ASSERT(same(found->wanted, sent->wanted, sent->wanted_count, sizeof(uint64_t)));
    CU_ASSERT(same(found->buffers, sent->buffers, plan.buffers, sizeof(float)));
    CU_ASSERT(same(found->cargo, sent->cargo, sent->head.values, 3));
    arena_free(&memory);
}

static void requests_come_back_only_at_their_own_length(void) {
    check_request(&dense_push, false, COMPRESSION_NONE);
    check_request(&sparse_push, true, COMPRESSION_NONE);
    check_request(&(request){HEAD(0)}, false, COMPRESSION_NONE);
    check_request(&(request){HEAD(0), .wanted = wanted, .wanted_count = 2}, true, COMPRESSION_NONE);
    check_request(&dense_push, false, COMPRESSION_BF16);
    check_request(&(request){HEAD(3), .vector = dense_push.vector, .buffers = buffers}, false,
                  COMPRESSION_TOPK);
    check_request(&(request){{.kind = REQUEST_PUT, .worker = 9, .values = 2}, .cargo = "abcdef"}, false,
                  COMPRESSION_NONE);
}

static void requests_of_another_job_are_refused(void) {
    arena memory = {0};
    inbox box = {0};
    job *dense = job_with(&memory, false, COMPRESSION_NONE),
        *sparse = job_with(&memory, true, COMPRESSION_NONE);
    CU_ASSERT(request_carry(&box, &memory, &dense_push, dense, ALONE));
    dense->servers->plan = &(layout){.weights = 6, .buffers = 2};
    CU_ASSERT_FALSE(request_unpack(&box, &memory, request_bytes(&dense_push, dense), dense, ALONE));
    CU_ASSERT(request_carry(&box, &memory, &sparse_push, sparse, ALONE));
    sparse->servers->plan = &(layout){.weights = 4, .buffers = 2};
    CU_ASSERT_FALSE(request_unpack(&box, &memory, request_bytes(&sparse_push, sparse), sparse, ALONE));
    dense->servers->plan = &plan;
    const request take = {{.kind = REQUEST_TAKE, .wanted = 4}, .cargo = NULL};
    CU_ASSERT(request_carry(&box, &memory, &take, dense, 0) &&
              !request_carry(&box, &memory, &take, dense, 1));
    dense->queues->capacity = 3;
    CU_ASSERT_FALSE(request_carry(&box, &memory, &take, dense, 0));
    const request report = {{.kind = REQUEST_REPORT, .values = 1}, .cargo = &(reading){.metric = 1}};
    CU_ASSERT_FALSE(request_carry(&box, &memory, &report, dense, ALONE));
    dense->set.workers = 9;
    CU_ASSERT_FALSE(request_carry(&box, &memory, &dense_push, dense, ALONE));
    arena_free(&memory);
}

static void a_shard_gets_and_answers_its_own_part(void) {
    arena memory = {0};
    inbox box = {0};
    const job *dense = job_with(&memory, false, COMPRESSION_NONE),
              *sparse = job_with(&memory, true, COMPRESSION_NONE);
    const sspfw_vector *found = &box.asked.vector;
    CU_ASSERT_FATAL(request_carry(&box, &memory, &dense_push, dense, 1));
    CU_ASSERT(found->count == 3 && same(found->values, values + 2, 3, sizeof(float)));
    CU_ASSERT_FATAL(request_carry(&box, &memory, &sparse_push, sparse, 1));
    CU_ASSERT(found->count == 2 && same(found->indices, (uint64_t[]){2, 0}, 2, sizeof(uint64_t)));
    CU_ASSERT(same(found->values, (float[]){1, 0}, 2, sizeof(float)));
    CU_ASSERT(box.asked.wanted_count == 1 && box.asked.wanted[0] == 1);
    CU_ASSERT_EQUAL(wanted_from(&sparse_push, sparse->servers, last_three), 1);
    float merged[] = {-1, -1};
    answer_merge(&(answer){.values.weights = merged}, &sparse_push, last_three, (float[]){8});
    CU_ASSERT(merged[0] == 8 && merged[1] == -1);
    arena_free(&memory);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(requests_come_back_only_at_their_own_length),
                            UNIT_TEST(requests_of_another_job_are_refused),
                            UNIT_TEST(a_shard_gets_and_answers_its_own_part), CU_TEST_INFO_NULL};
