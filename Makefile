PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
DATA ?= $(STEREOLINE_DATA)
DEVICE ?= cuda

.PHONY: demo test test-generic test-card lint package benchmark weights swnet-paper

demo: .venv/installed
	$(BIN)/python run_pipeline.py --stages all

test: .venv/installed
	$(PYTEST)

# The kernels once more, for a CPU without AVX-512, whose vectors are half as wide.
test-generic: .venv/installed
	NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES= $(PYTEST) tests/kernels -k "cpu and not test_simd and not test_machine_code"

test-card: .venv/installed
	$(BIN)/python benchmarks/card.py

# mypy checks the package under its installed name: on the three folders it would miss errors between them.
lint: .venv/installed build/package
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=build/package $(BIN)/mypy -p stereoline

# The wheel alone runs the main job, away from the checkout. -S hides the editable install.
package: build/package
	cd build && PYTHONPATH=package:$$("$(CURDIR)/$(BIN)/python" -c "import site; print(site.getsitepackages()[0])") \
		"$(CURDIR)/$(BIN)/python" -S package/bin/stereoline --stages cost,sgm --cache-dir cache

benchmark: .venv/installed
	$(if $(DATA),,$(error set DATA to the folder of datasets))
	for name in speed accuracy command sweep crf; do $(BIN)/python benchmarks/$$name.py "$(DATA)" || exit; done
	$(BIN)/python benchmarks/poles.py
	for table in speed shipped; do $(BIN)/python benchmarks/swnet.py $$table "$(DATA)" || exit; done
	for table in wild offsets times clicks; do $(BIN)/python benchmarks/cameras.py $$table "$(DATA)" || exit; done
	for table in seams huge pace rerun kills; do $(BIN)/python benchmarks/datasets.py $$table "$(DATA)" || exit; done

# The weights that ship, from synthetic scenes and the Middlebury sets that are free to use.
FREE_DATA = $(foreach set,middlebury2001 middeval2 middlebury2005 middlebury2006,"$(DATA)/$(set)")
weights: .venv/installed
	$(if $(DATA),,$(error set DATA to the folder of datasets))
	$(BIN)/stereoline train mc-cnn-fast synthetic:200 $(FREE_DATA) --steps 8000 -o out/weights/ --overwrite
	cp out/weights/mc-cnn-fast.safetensors pipeline/weights/
	$(BIN)/stereoline train sgm-net-signed synthetic:150:1000 $(FREE_DATA) --steps 2000 -o out/weights/ --overwrite \
		--set train.invariance=1 --set train.softness=0.2
	cp out/weights/sgm-net-signed.safetensors pipeline/weights/
	$(BIN)/stereoline train unary-cnn synthetic:200 $(FREE_DATA) --steps 2500 -o out/weights/ --overwrite \
		--set network.layers=7 --set network.channels=48
	$(BIN)/stereoline train pairwise-cnn synthetic:150:1000 $(FREE_DATA) --steps 600 -o out/weights/ --overwrite \
		--set cost.weights=out/weights/unary-cnn.safetensors --set train.threshold=1.5
	for name in unary-cnn pairwise-cnn; do cp out/weights/pairwise-cnn.$$name.safetensors pipeline/weights/$$name.safetensors; done
	$(BIN)/stereoline train swnet synthetic:800 $(FREE_DATA) --steps 7072 -o out/weights/first/ --overwrite \
		--set network.width=0.5 --set network.colour=false --set train.validation=0.03
	$(BIN)/stereoline train swnet synthetic:1000:1000 $(FREE_DATA) --steps 2242 -o out/weights/ --overwrite \
		--from out/weights/first/swnet.safetensors --seed 1 --set train.validation=0.03 --set train.rate=0.0015 \
		--set train.crop_height=112 --set train.crop_width=224 --set train.band=80
	cp out/weights/swnet.safetensors pipeline/weights/
	$(BIN)/stereoline train surface-net synthetic:800 $(FREE_DATA) --steps 13075 -o out/weights/ --overwrite \
		--set train.validation=0.025
	cp out/weights/surface-net.safetensors pipeline/weights/
	$(BIN)/stereoline train surface-net synthetic:1200:1000 $(FREE_DATA) --steps 15963 --preset accurate --overwrite \
		-o out/weights/surface-net_mc-cnn.safetensors --from out/weights/surface-net.safetensors --seed 1 \
		--set train.validation=0.03 --set train.rate=0.001 --set train.augmentation=1 --set network.passes=3
	cp out/weights/surface-net_mc-cnn.safetensors pipeline/weights/

# SWNet's paper: 10 epochs on Scene Flow's training set, then 300 on KITTI 2015. A second call resumes.
swnet-paper: out/paper/kitti.safetensors

out/paper/sceneflow.safetensors: | .venv/installed
	$(if $(and $(SCENEFLOW),$(KITTI)),,$(error set SCENEFLOW and KITTI to the folders of the two training sets))
	$(BIN)/stereoline train swnet "$(SCENEFLOW)" --set train.schedule=sceneflow --device $(DEVICE) -o $@

out/paper/kitti.safetensors: out/paper/sceneflow.safetensors
	$(BIN)/stereoline train swnet "$(KITTI)" --set train.schedule=kitti --from $< --device $(DEVICE) -o $@ --overwrite

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: .venv/pyvenv.cfg setup.cfg pyproject.toml
	$(BIN)/python -m pip install --quiet --editable ".[cluster,cuda,dev]"
	touch $@

.PHONY: build/package
build/package: .venv/installed
	rm -rf build
	$(BIN)/python -m pip install --quiet --no-deps --target $@ .
