// Restate's SDK calls this, and Node 20 lacks it.
if (!('withResolvers' in Promise)) {
  Object.assign(Promise, {
    withResolvers() {
      let resolve, reject;
      const promise = new Promise((...settlers) => ([resolve, reject] = settlers));
      return { promise, resolve, reject };
    },
  });
}
