# Sourced by other scripts: sets `newest_python` to an interpreter that has the newest JAX. That needs
# a newer Python than hlite does: $NEWEST_PYTHON, or else one from conda-forge, by micromamba.
newest=$PWD/build/newest-jax
newest_python=$newest/venv/bin/python

if [[ ! -x $newest_python ]]; then
  if [[ -z ${NEWEST_PYTHON:-} ]]; then
    micromamba create --quiet --yes --prefix "$newest/python" --channel conda-forge python=3.13
    NEWEST_PYTHON=$newest/python/bin/python
  fi
  "$NEWEST_PYTHON" -m venv --without-pip "$newest/venv"
fi
pip --python "$newest_python" install --quiet --group newest-jax
