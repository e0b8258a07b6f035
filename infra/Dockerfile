# A worker. From the root of the checkout:
#
#   docker build -f infra/Dockerfile --build-arg PIPELINES=examples/enrich -t spillway-worker .

FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
# Every native dependency ships prebuilt.
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.base.json ./
COPY scripts scripts
COPY libs libs
COPY services services
RUN npm run build -- --no-types && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:24-slim
ENV NODE_ENV=production
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
# A directory with a pipeline.ts. It can import spillway and the package's dependencies.
ARG PIPELINES=examples/enrich
COPY ${PIPELINES} pipelines
# The image's user "node", by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
# No shell in between, so SIGTERM reaches the worker, which drains. Allow it 40 s: Docker's default is 10.
ENTRYPOINT ["node", "dist/cli.js"]
CMD ["worker", "pipelines/pipeline.ts", "--port", "7746"]
