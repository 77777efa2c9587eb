FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY migrations migrations
RUN python -m venv /opt/safelabel \
    && /opt/safelabel/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.12-slim
# LightGBM's wheel needs the system's OpenMP.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --no-create-home safelabel && install -d -o safelabel /data
COPY --from=build /opt/safelabel /opt/safelabel
ENV PATH=/opt/safelabel/bin:$PATH SAFELABEL_HOME=/data
# The user has no home, where downloads from the model hub would go.
ENV HF_HOME=/data/huggingface
USER 10001
EXPOSE 8000
ENTRYPOINT ["safelabel"]
CMD ["serve", "--host", "0.0.0.0"]
