#include "companions.h"

void companions_init(struct companions *companions)
{
	*companions = (struct companions){0};
	mutex_init(&companions->mutex);
}

void companions_deinit(struct companions *companions)
{
	vec_deinit(&companions->list);
	mutex_deinit(&companions->mutex);
}

void companions_start(struct companions *companions, const instances *candidates,
                      const pc_recording *recording)
{
	vec_each (companion, candidates)
		if (instance_try_start(*companion) &&
		    (*companion)->call->companion.start((*companion)->self, recording))
			vec_push(&companions->list, *companion);
}

void companions_show(struct companions *companions, const pc_event *event)
{
	LOCKED(&companions->mutex);
	vec_each (companion, &companions->list)
		if ((*companion)->call->companion.observe)
			(*companion)->call->companion.observe((*companion)->self, event);
}

void companions_take_turns(struct companions *companions, bool is_stopping)
{
	LOCKED(&companions->mutex);
	vec_each (companion, &companions->list) {
		const pc_companion *table = &(*companion)->call->companion;
		void (*function)(void *) = is_stopping ? table->stop : table->poll;
		companions->in_turn = *companion;
		if (function)
			function((*companion)->self);
	}
	companions->in_turn = NULL;
}
