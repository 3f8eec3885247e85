# Three studies against a real model. To keep them: make real-model ARGS="--study DIR"
.PHONY: real-model
real-model: setup
	$(INSTALL) --group model
	$(RUN) python tools/real_model.py $(ARGS)
