#include "captures.h"

void captures_init(struct captures *captures, bool takes_requests)
{
	*captures = (struct captures){.takes_requests = takes_requests};
	mutex_init(&captures->mutex);
	condition_init(&captures->finished);
}

void captures_deinit(struct captures *captures)
{
	vec_deinit(&captures->open);
	vec_deinit(&captures->requested);
	condition_deinit(&captures->finished);
	mutex_deinit(&captures->mutex);
}

bool captures_wait(struct captures *captures, struct capture *capture, pc_question_fn *is_wanted,
                   void *context)
{
	LOCKED(&captures->mutex);
	if (!captures->takes_requests)
		return false;
	vec_push(&captures->requested, capture);
	while (!capture->is_done) {
		condition_wait_for(&captures->finished, &captures->mutex, 100 * NS_PER_MS);
		capture->is_abandoned = capture->is_abandoned || (is_wanted && !is_wanted(context));
	}
	return true;
}

void captures_take_requests(struct captures *captures, const struct facts *facts, bool is_last_round)
{
	LOCKED(&captures->mutex);
	vec_each (capture, &captures->requested) {
		window_describe_values((*capture)->window, facts);
		vec_push(&captures->open, *capture);
	}
	captures->requested.count = 0;
	captures->takes_requests = !is_last_round;
}

void captures_finish(struct captures *captures, size_t index)
{
	LOCKED(&captures->mutex);
	captures->open.items[index]->is_done = true;
	captures->open.items[index] = captures->open.items[--captures->open.count];
	condition_wake_all(&captures->finished);
}
