/* Every interrupt line that is used has a task, so none needs a default. */
