# The words for each sex. M and V are left out: which sex they mean depends on the language.
female: [f, w, k, ж, woman, girl, weiblich, frau, femme, féminin, feminin, mujer, femenino, feminino,
  mulher, femmina, donna, vrouw, kvinna, kvinde, kvinne, kobieta, жен, женский, 女, 女性, 여, 여자]
male: [h, м, man, boy, männlich, maennlich, mann, homme, masculin, hombre, varón, varon, masculino,
  homem, maschio, uomo, mand, mężczyzna, муж, мужской, 男, 男性, 남, 남자]
