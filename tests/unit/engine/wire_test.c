/* Requests come back from their bytes, and bytes that are no whole request are refused. */
#include "core/engine/job/row_lists.h"
#include "core/engine/job/wire.h"
#include "tests/unit/unit.h"

#include <string.h>

static struct tensor table = {.declared = {.flags = SSPFW_TENSOR_SPARSE, .row_width = 1}, .extent = 5};
static const struct layout layout = {.tensors = &table, .tensor_count = 1, .weights = 5, .buffers = 2};
static const struct slice last_three = {.first = 2, .count = 3};

/* Ten workers, one server on two shards, a queue of 3-byte records, and one metric. */
static struct job *job_with(struct arena *arena, bool is_sparse, enum compression_type compression) {
    struct job *job = arena_alloc(arena, 1, sizeof *job);
    *job = (struct job){.settings = {.workers = 10, .shards = 2, .compression = compression},
                        .servers = arena_alloc(arena, 1, sizeof(struct server_spec)),
                        .roles = arena_alloc(arena, 1, sizeof(struct role_spec)),
                        .queues = arena_alloc(arena, 1, sizeof(struct queue_spec)),
                        .server_count = 1,
                        .role_count = 1,
                        .queue_count = 1,
                        .metric_count = 1};
    *job->servers = (struct server_spec){.job = job, .layout = &layout, .sparse = is_sparse, .rank = NONE};
    *job->roles = (struct role_spec){.count = 10, .first_pusher = arena_alloc(arena, 1, sizeof(uint32_t))};
    *job->queues = (struct queue_spec){.capacity = 4, .record_size = 3};
    return job;
}

static const float values[] = {1, 2, 0, 4, 0}, buffers[] = {6, 7};
static const uint64_t touched[] = {4, 0, 2}, wanted[] = {3, 1};

#define PUSH_HEADER(sent)                                                                                    \
    .header = {.kind = REQUEST_PUSH, .worker = 9, .has_vector = (sent) > 0, .value_count = (sent)}

static const struct request dense_push = {PUSH_HEADER(5), .vector = {5, values, NULL}, .buffers = buffers};
static const struct request sparse_push = {PUSH_HEADER(3), .vector = {3, values, touched}, .buffers = buffers,
                                           .wanted_indices = wanted, .wanted_count = 2};

static bool same(const void *found, const void *sent, uint64_t count, size_t size) {
    return !sent || (found && memcmp(found, sent, count * size) == 0);
}

static void check_request(const struct request *sent, bool is_sparse, enum compression_type compression) {
    struct arena arena = {0};
    const struct job *job = job_with(&arena, is_sparse, compression);
    struct received_request received = {0};
    const struct request *found = &received.request;
    CU_ASSERT_FATAL(request_round_trip(&received, &arena, sent, job, SINGLE_PROCESS));
    const uint64_t size = request_bytes(sent, job);
    for (uint64_t other = 0; other < 2 * size; other++)
        CU_ASSERT_EQUAL(request_unpack(&received, &arena, other, job, SINGLE_PROCESS), other == size);
    CU_ASSERT(found->header.worker == 9 && found->header.has_vector == sent->header.has_vector);
    CU_ASSERT(found->vector.count == sent->vector.count && found->wanted_count == sent->wanted_count);
    CU_ASSERT(same(found->vector.values, sent->vector.values, sent->vector.count, sizeof(float)));
    CU_ASSERT(same(found->vector.indices, sent->vector.indices, sent->vector.count, sizeof(uint64_t)));
    CU_ASSERT(same(found->wanted_indices, sent->wanted_indices, sent->wanted_count, sizeof(uint64_t)));
    CU_ASSERT(same(found->buffers, sent->buffers, layout.buffers, sizeof(float)));
    CU_ASSERT(same(found->payload, sent->payload, sent->header.value_count, 3));
    arena_free(&arena);
}

static void requests_come_back_only_at_their_own_length(void) {
    check_request(&dense_push, false, COMPRESSION_NONE);
    check_request(&sparse_push, true, COMPRESSION_NONE);
    check_request(&(struct request){PUSH_HEADER(0)}, false, COMPRESSION_NONE);
    check_request(&(struct request){PUSH_HEADER(0), .wanted_indices = wanted, .wanted_count = 2}, true,
                  COMPRESSION_NONE);
    check_request(&dense_push, false, COMPRESSION_BF16);
    check_request(&(struct request){PUSH_HEADER(3), .vector = dense_push.vector, .buffers = buffers}, false,
                  COMPRESSION_TOPK);
    check_request(
        &(struct request){{.kind = REQUEST_PUT, .worker = 9, .value_count = 2}, .payload = "abcdef"}, false,
        COMPRESSION_NONE);
}

static void requests_of_another_job_are_refused(void) {
    struct arena arena = {0};
    struct received_request received = {0};
    struct job *dense = job_with(&arena, false, COMPRESSION_NONE),
               *sparse = job_with(&arena, true, COMPRESSION_NONE);
    CU_ASSERT(request_round_trip(&received, &arena, &dense_push, dense, SINGLE_PROCESS));
    dense->servers->layout = &(struct layout){.weights = 6, .buffers = 2};
    CU_ASSERT_FALSE(
        request_unpack(&received, &arena, request_bytes(&dense_push, dense), dense, SINGLE_PROCESS));
    CU_ASSERT(request_round_trip(&received, &arena, &sparse_push, sparse, SINGLE_PROCESS));
    sparse->servers->layout =
        &(struct layout){.tensors = &table, .tensor_count = 1, .weights = 4, .buffers = 2};
    CU_ASSERT_FALSE(
        request_unpack(&received, &arena, request_bytes(&sparse_push, sparse), sparse, SINGLE_PROCESS));
    dense->servers->layout = &layout;
    const struct request take = {{.kind = REQUEST_TAKE, .wanted_count = 4}, .payload = NULL};
    CU_ASSERT(request_round_trip(&received, &arena, &take, dense, 0) &&
              !request_round_trip(&received, &arena, &take, dense, 1));
    dense->queues->capacity = 3;
    CU_ASSERT_FALSE(request_round_trip(&received, &arena, &take, dense, 0));
    const struct request report = {{.kind = REQUEST_REPORT, .value_count = 1},
                                   .payload = &(struct metric_report){.metric = 1}};
    CU_ASSERT_FALSE(request_round_trip(&received, &arena, &report, dense, SINGLE_PROCESS));
    dense->settings.workers = 9;
    CU_ASSERT_FALSE(request_round_trip(&received, &arena, &dense_push, dense, SINGLE_PROCESS));
    arena_free(&arena);
}

static void a_shard_gets_and_answers_its_own_slice(void) {
    struct arena arena = {0};
    struct received_request received = {0};
    const struct job *dense = job_with(&arena, false, COMPRESSION_NONE),
                     *sparse = job_with(&arena, true, COMPRESSION_NONE);
    const sspfw_vector *found = &received.request.vector;
    CU_ASSERT_FATAL(request_round_trip(&received, &arena, &dense_push, dense, 1));
    CU_ASSERT(found->count == 3 && same(found->values, values + 2, 3, sizeof(float)));
    CU_ASSERT_EQUAL(wanted_in_slice(&sparse_push, sparse->servers, last_three), 1);
    float merged[] = {-1, -1};
    slice_merge(&last_three, sparse_push.wanted_indices, sparse_push.wanted_count, (float[]){8}, merged);
    CU_ASSERT(merged[0] == 8 && merged[1] == -1);
    arena_free(&arena);
}

/* Shard 0 has weights 0 to 63 and 192 to 255, and shard 1 those between. Row 20 of the table lies in both. */
static void rows_are_cut_at_the_edge_of_a_slice(void) {
    struct arena arena = {0};
    struct received_request received = {0};
    struct job *job = job_with(&arena, true, COMPRESSION_NONE);
    struct tensor tensors[] = {
        {.declared = {.flags = SSPFW_TENSOR_SPARSE, .row_width = 3}, .offset = 2, .extent = 897},
        {.declared.flags = SSPFW_TENSOR_BUFFER, .extent = 2},
        {.offset = 0, .extent = 2}};
    job->servers->layout = &(struct layout){.tensors = tensors, .tensor_count = 3, .weights = 900};
    const uint64_t indices[] = {128, 129, 130, 62, 63, 64, 0, 1, 2, 3, 4};
    const struct request push = {PUSH_HEADER(11),
                                 .vector = {11, (float[]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, indices},
                                 .wanted_indices = indices, .wanted_count = 3};
    const sspfw_vector *found = &received.request.vector;
    /* Three segments with three rows of 2 bytes, and one segment with one such row; each list is padded. */
    CU_ASSERT_EQUAL(request_bytes(&push, job), sizeof(struct request_frame) + 32 + 12 + 11 * sizeof(float));
    CU_ASSERT_FATAL(request_round_trip(&received, &arena, &push, job, 0));
    CU_ASSERT(found->count == 7 &&
              same(found->indices, (uint64_t[]){62, 63, 0, 1, 2, 3, 4}, 7, sizeof(uint64_t)));
    CU_ASSERT(same(found->values, (float[]){3, 4, 6, 7, 8, 9, 10}, 7, sizeof(float)) &&
              received.request.wanted_count == 0);
    CU_ASSERT_FATAL(request_round_trip(&received, &arena, &push, job, 1));
    CU_ASSERT(found->count == 4 && same(found->indices, (uint64_t[]){64, 65, 66, 0}, 4, sizeof(uint64_t)));
    CU_ASSERT(same(found->values, (float[]){0, 1, 2, 5}, 4, sizeof(float)) &&
              received.request.wanted_count == 3);
    arena_free(&arena);
}

/* The intruder is the weight just below or just above the middle tensor, and cuts its rows into two segments.
 */
static void a_long_list_starts_a_segment_at_each_change_of_tensor(void) {
    struct tensor tensors[3];
    for (uint64_t i = 0; i < 3; i++)
        tensors[i] = (struct tensor){.declared = table.declared, .offset = 100 * i, .extent = 100};
    const struct layout three = {.tensors = tensors, .tensor_count = 3, .weights = 300};
    for (uint64_t position = 1; position < 99; position++)
        for (uint64_t intruder = 99; intruder <= 200; intruder += 101) {
            uint64_t indices[100];
            for (uint64_t i = 0; i < 100; i++)
                indices[i] = i == position ? intruder : 100 + i;
            CU_ASSERT_EQUAL(row_list_bytes(&three, indices, 100), 3 * 8 + 100);
        }
}

static void stripes_have_each_weight_once_and_share_out_evenly_spaced_rows(void) {
    const uint64_t weights = 100003;
    for (uint32_t shards = 2; shards <= 7; shards++) {
        uint64_t total = 0, misplaced = 0;
        for (uint32_t shard = 0; shard < shards; shard++) {
            const struct slice slice = slice_stripes(shard, shards, weights);
            uint64_t held = 0, spaced = 0;
            for (uint64_t index = 0; index < weights; index++) {
                misplaced += slice_position(&slice, index) != held;
                if (slice_holds(&slice, index))
                    misplaced += slice_index(&slice, held++) != index;
            }
            for (uint64_t row = 0; row < 100 * shards; row++)
                spaced += slice_holds(&slice, row * shards * STRIPE_FLOATS);
            CU_ASSERT(held == slice.count && spaced > 90 && spaced < 110);
            total += held;
        }
        CU_ASSERT(total == weights && misplaced == 0);
    }
}

CU_TestInfo unit_tests[] = {UNIT_TEST(stripes_have_each_weight_once_and_share_out_evenly_spaced_rows),
                            UNIT_TEST(rows_are_cut_at_the_edge_of_a_slice),
                            UNIT_TEST(requests_come_back_only_at_their_own_length),
                            UNIT_TEST(requests_of_another_job_are_refused),
                            UNIT_TEST(a_shard_gets_and_answers_its_own_slice),
                            UNIT_TEST(a_long_list_starts_a_segment_at_each_change_of_tensor),
                            CU_TEST_INFO_NULL};
